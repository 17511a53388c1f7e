# A leaderboard entry: learn from train and dev, and rank the unlabelled test split.
# Submit runs/leaderboard/results/MODEL/test/prediction.zip.
root: ../runs/leaderboard
publish: false
# data:
#   train: ../data/MINDlarge_train.zip
#   dev: ../data/MINDlarge_dev.zip
#   test: ../data/MINDlarge_test.zip
# text: {pretrained: ../data/glove.840B.300d.txt}
train: {batch_size: 100, learning_rate: 0.001, refit: true}
models:
  # A refit has nothing to stop early on. Set `epochs` to the `best_epoch` of a run without it.
  sfi: {train_word_vectors: true, calibrated: false, abstracts: true, epochs: 3}
  caum: {train_word_vectors: true, epochs: 3}
