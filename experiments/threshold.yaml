# Accuracy by the threshold of SFI's gate: Figure 6 of its paper.
root: ../runs/threshold
publish: false
seeds: [0, 1, 2, 3, 4]
# data: {train: ../data/MINDlarge_train.zip, dev: ../data/MINDlarge_dev.zip}
# text: {pretrained: ../data/glove.840B.300d.txt}
train: {batch_size: 100, learning_rate: 0.001, patience: 2}
models:
  sfi: {train_word_vectors: true, calibrated: false, sweep: {threshold: [0, 0.1, 0.2, 0.3, 0.4, 0.6, 1]}}
