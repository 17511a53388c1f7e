# CAUM with its candidate-aware parts made blind to the candidate: Figure 3 of its slides.
root: ../runs/caum_ablations
publish: false
seeds: [0, 1, 2, 3, 4]
# data: {train: ../data/MINDlarge_train.zip, dev: ../data/MINDlarge_dev.zip}
# text: {pretrained: ../data/glove.840B.300d.txt}
train: {batch_size: 100, learning_rate: 0.001, patience: 2}
models:
  caum: &caum {architecture: caum, train_word_vectors: true}
  blind-self-attention: {<<: *caum, candidate_self_attention: false}
  blind-cnn: {<<: *caum, candidate_cnn: false}
  blind-pooling: {<<: *caum, candidate_pooling: false}
  all-blind:
    {<<: *caum, candidate_self_attention: false, candidate_cnn: false, candidate_pooling: false}
  # The slides train with BPR, and the authors' code with softmax.
  softmax-loss: {<<: *caum, loss: softmax}
