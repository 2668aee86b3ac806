# Naik and Ghosh, "A Comparative Evaluation of Deep Learning Architectures for Binary Network Intrusion Detection Using
# the NSL-KDD Dataset", 2026. It counts the layers, but gives no widths, dropout rates, batch size or epochs.
title: Five networks on NSL-KDD
note: The method of Naik and Ghosh (2026), trained on KDDTrain+ and tested on KDDTest+.
dataset: nsl-kdd
split: {test: 0, validation: 0.2}
tasks:
  binary: {classes: binary, test: published}
prepare:
  - {step: encode}
  - {step: select, features: 20, correlation: 0.95, rows: 50000}
  - {step: scale, method: min-max}
networks: {epochs: 10, batch: 128, patience: 3, dropout: 0.3}
models:
  cnn:
    kind: cnn
    filters: [32, 64]
    pool_every: 2
    units: [64]
    batch_norm: true
    published: {accuracy: 0.7710, precision: 0.9601, recall: 0.6236, auc: 0.9106}
  lstm:
    kind: lstm
    cells: [32, 32]
    published: {accuracy: 0.8043, recall: 0.6867, f1: 0.7998}
  dnn:
    kind: dense
    units: [128, 64, 32]
    batch_norm: true
    published: {accuracy: 0.8098, precision: 0.9708, recall: 0.6866, f1: 0.8043, auc: 0.9611}
  cnn-lstm:
    kind: cnn-lstm
    filters: [32, 32]
    pool_every: 2
    cells: [32]
    units: [32]
    batch_norm: true
    published: {accuracy: 0.7836, precision: 0.9723, f1: 0.7704, auc: 0.9547}
  ensemble:
    kind: ensemble
    members: [dnn, lstm]
    published: {accuracy: 0.8031, f1: 0.7962, auc: 0.9403}
