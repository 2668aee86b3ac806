# Mohamed, El Bolock and Sabty, "IntrusionHunter: Detection of Cyber Threats in Big Data", DATA 2023,
# doi:10.5220/0012081900003541. It counts the layers, but gives no widths, split or search ranges.
title: IntrusionHunter on CSE-CIC-IDS2018
note: >-
  The method of Mohamed, El Bolock and Sabty (2023). Their figures come from all 16 million flows. A run on a sample
  exercises the method, but its figures are not the paper's and cannot be compared with them.
dataset: cic-ids2018
distinct: true
split: {test: 0.2, validation: 0.1}
tasks:
  2c: {classes: binary}
  7c: {classes: families}
  15c: {classes: labels}
  botnet: {classes: binary, only: [Botnet]}
prepare:
  - {step: encode, fill: mean}
  - {step: select, features: 25}
  - {step: scale, method: standard}
networks:
  epochs: 50
  batch: 4096
  least_steps: 16  # on a small sample, 4,096 would leave two steps an epoch
  patience: 10
  dropout: 0.1
  tune: {trials: 50, rows: 2000, epochs: 8, space: {learning_rate: [0.001, 0.003, 0.01]}}
models:
  forest:
    kind: forest
    tune: {trials: 50, space: {trees: {low: 50, high: 200, step: 10}}}
    tasks:
      2c: {published: {accuracy: 0.99332, f1: 0.99328}}
      7c: {published: {accuracy: 0.99240, f1: 0.99135}}
      15c: {published: {accuracy: 0.99239, f1: 0.99124}}
      botnet: {published: {accuracy: 0.99999, f1: 0.99996}}
  xgboost:
    kind: xgboost
    tune: {trials: 50, space: {trees: {low: 100, high: 2200, step: 100}}}
    tasks:
      2c: {published: {accuracy: 0.99036, f1: 0.99041}}
      7c: {published: {accuracy: 0.98949, f1: 0.98626}}
      15c: {published: {accuracy: 0.98951, f1: 0.98628}}
      botnet: {published: {accuracy: 0.99911, f1: 0.99996}}
  cnn:
    kind: cnn
    filters: [16, 16, 32, 32]
    pool_every: 2
    batch_norm: true
    units: [64]
    tasks:
      2c: {published: {accuracy: 0.97997, f1: 0.97939}}
      7c: {batch: 256, published: {accuracy: 0.97814, f1: 0.97206}}
      15c: {filters: [16, 16, 32, 32, 64, 64], published: {accuracy: 0.97313, f1: 0.96643}}
  dnn:
    kind: dense
    units: [128, 128, 64, 64, 32, 32]
    tasks:
      2c: {published: {accuracy: 0.94667, f1: 0.94234}}
      7c: {units: [128, 128, 64, 64, 64, 32, 32], published: {accuracy: 0.94244, f1: 0.93215}}
      15c: {units: [128, 128, 128, 64, 64, 64, 64, 32, 32, 32], published: {accuracy: 0.95152, f1: 0.94077}}
