# Accuracy and speed by K, the number of selected clicks: Table 3 and Figure 4 of the SFI paper.
root: ../runs/selected_clicks
publish: false
seeds: [0, 1, 2, 3, 4]
# data: {train: ../data/MINDlarge_train.zip, dev: ../data/MINDlarge_dev.zip}
# text: {pretrained: ../data/glove.840B.300d.txt}
train: {batch_size: 100, learning_rate: 0.001, patience: 2}
models:
  sfi: &swept {train_word_vectors: true, calibrated: false, sweep: {selected: [5, 10, 25, 40, 50]}}
  recent: *swept
  nrms: {train_word_vectors: true}
