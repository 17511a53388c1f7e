# What each part of SFI adds: Figure 3 of its paper, whose ablations are trained in two stages.
root: ../runs/sfi_ablations
publish: false
seeds: [0, 1, 2, 3, 4]
# data: {train: ../data/MINDlarge_train.zip, dev: ../data/MINDlarge_dev.zip}
# text: {pretrained: ../data/glove.840B.300d.txt}
train: {batch_size: 100, learning_rate: 0.001, patience: 2}
models:
  sfi: &sfi {architecture: sfi, train_word_vectors: true, calibrated: false}
  two-stage: &staged {<<: *sfi, two_stage: true}
  two-stage-no-projection: {<<: *staged, projection: false}
  two-stage-hard-selection: {<<: *staged, projection: false, gate: false}
  two-stage-no-coarse: {<<: *staged, coarse_signals: false}
  # One change at a time, trained end to end.
  no-gate: {<<: *sfi, gate: false}
  no-projection: {<<: *sfi, projection: false}
  no-coarse: {<<: *sfi, coarse_signals: false}
  with-abstracts: {<<: *sfi, abstracts: true}
