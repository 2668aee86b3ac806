# tercet-train run own-recordings --data DIR --out OUT
# DIR/normal holds healthy recordings, and every other folder in DIR the recordings of one family of attack:
# at least three files each, in any format that `tercet scan` reads. OUT/NAME is then a bundle for `--model`.
title: A bundle from your own recordings
note: A sample is one recording, and its score is that of its worst window.
engine: edge.recordings
terms: Trained on its owner's recordings and on Tercet's lab recordings (Apache-2.0). It holds nothing of ADFA-LD.

window: 512 # calls; at most 512
stride: 256 # at most half the window
parts: 4 # the steps in which a network reads a window
columns: 384 # of a part's vector: the commonest calls, pairs and trigrams
fewest_calls: 64 # a shorter task is no evidence
fewest_kinds: 5 # nor is a window with fewer distinct calls, clock reads aside
folds: {} # tokens that the model reads as another, such as {readv: read}

crops: 12 # random parts of each attack window that are added to the training data; a sixth as many of a normal one
imitations: 30000 # made-up healthy windows a round; the first round trains on a fifth, a later one on the hardest 4%
rounds: 3
epochs: 4 # a round
learning_rate: 0.005
weight_decay: 0.3

false_alarms: 0 # the share of normal validation samples that may reach the threshold
lowest_threshold: 0.7

models:
  rnn: {kind: rnn, units: 32, dropout: 0.3}
  lstm: {kind: lstm, units: 32, dropout: 0.3}
  cnn: {kind: cnn, units: 32, dropout: 0.3}
