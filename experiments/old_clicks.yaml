# SFI against Recent(K) on generated logs whose informative clicks are old: readers follow stories,
# and every history ends with ten random clicks.
root: ../runs/old_clicks
publish: false
data:
  demo: {impressions: 4000, articles: 2400, stories: 240, history: 6, recent_noise: 10, seed: 1}
text: {pretrained: none}
train: {epochs: 3, learning_rate: 0.001, patience: 2}
models:
  sfi: {selected: 5}
  recent: {selected: 5}
