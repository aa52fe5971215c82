day: 2024-01-31
moment: 2024-01-31 03:04:05.000600-05:00
bytes: !!binary |
  AP8=
set: !!set
  3: null
tied:
- &id001
  - 1
  - 2
- *id001
7: a number as a key
