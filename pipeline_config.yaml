# docs/configuration.md lists every setting. Relative paths start from this file's folder.
root: runs
seeds: [0]              # several give means with their spread; the first is served

data:
  train: null           # a MIND folder or its .zip; null generates demo logs
  dev: null             # reported on, never used for any choice
  test: null            # optional, and may be unlabelled

text:
  pretrained: null      # a Hugging Face model, a GloVe text file, or none
                        # null: all-MiniLM-L6-v2 on your data, none on demo data

train: {epochs: 5, batch_size: 100}   # a model's entry may override these
                                      # learning_rate: each architecture has its own default

models:
  sfi: {architecture: sfi, selected: 5, threshold: 0.2}
  caum: {architecture: caum}
  live: {architecture: live, content: fusion}   # for a news site: see docs/live.md
  # fusion: {architecture: fusion}    # the most accurate: see docs/accuracy.md
  # k: {architecture: sfi, sweep: {selected: [1, 5, 10]}}   # three models: k-1, k-5, k-10
  # mine: {architecture: my_module:MyRanker}
