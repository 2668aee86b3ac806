title: ADFA-LD on five folds that keep attack runs together
note: >-
  Every distinct trace is scored once, by a quantized network that was trained on the other four folds. Its n-grams,
  its settings and, for `best`, the kind of network are chosen by cross-validation inside those four.
engine: edge.folds

columns: 8192 # the commonest 1- to 4-grams
balances: [0, 0.25, 0.5] # to name a class, its probability is divided by this power of its share of the training data

models:
  rbf: &rbf {kind: rbf, units: 1280, gammas: [1.5, 2.5], ridges: [0.1]}
  mlp: &mlp {kind: mlp, units: 64, dropout: 0.5, epochs: 12, learning_rate: 0.005}
  pair: {kind: pair, rbf: *rbf, mlp: *mlp, mlp_share: 0.3}
  best: {kind: choice}
