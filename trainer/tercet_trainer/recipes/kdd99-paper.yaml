# "A Practical Guide to DNN-Based Intrusion Detection Systems". It gives no batch size or epochs, and does not say
# which data it tests on.
title: A dense network on KDD Cup 99
note: >-
  Each network is tested twice: on a random fifth of the training file, most of which are copies of training samples, and
  on the cup's own test file, `corrected`. The paper does not say which of the two it used.
dataset: kdd99
split: {test: 0.2, validation: 0.1}
tasks:
  binary: {classes: binary}
  binary-corrected: {classes: binary, test: published}
  multiclass: {classes: families}
  multiclass-corrected: {classes: families, test: published}
prepare:
  - {step: encode, one_hot_up_to: 16, fill: zero}  # protocol_type and flag one-hot, service by label
  - {step: scale, method: standard}
models:
  dnn:
    kind: dense
    units: [128, 64, 32]
    dropout: 0.3
    batch_norm: true
    epochs: 10
    batch: 512
    least_steps: 32
    tasks:
      binary: &binary {published: {accuracy: 0.98, f1: 0.98}}
      binary-corrected: *binary
      multiclass: &multiclass {published: {accuracy: 0.963}}
      multiclass-corrected: *multiclass
