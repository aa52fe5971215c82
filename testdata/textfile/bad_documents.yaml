loss: 1.0
step: 1
---
loss: 0.5
step: 2
---
loss: 0.25
step: 4
