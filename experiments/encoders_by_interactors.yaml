# SFI with each encoder and each interactor: Table 4 of its paper.
root: ../runs/encoders_by_interactors
publish: false
seeds: [0, 1, 2, 3, 4]
# data: {train: ../data/MINDlarge_train.zip, dev: ../data/MINDlarge_dev.zip}
# text: {pretrained: ../data/glove.840B.300d.txt}
train: {batch_size: 100, learning_rate: 0.001, patience: 2}
models:
  sfi:
    train_word_vectors: true
    calibrated: false
    sweep: {encoder: [pcnn, hdcnn, mha, lstm], interactor: [2dcnn, 3dcnn, mhai, knrm]}
