args: &id001 !!python/object:argparse.Namespace
  depth: 3
  sizes: &id003 !!python/tuple
  - 1
  - 2
again: *id001
best: !!python/object/apply:numpy._core.multiarray.scalar
- !!python/object/apply:numpy.dtype
  args:
  - f8
  - false
  - true
  state: !!python/tuple
  - 3
  - <
  - null
  - null
  - null
  - -1
  - -1
  - 0
- !!binary |
  AAAAAAAA4D8=
weights: !!python/object/apply:numpy._core.multiarray._reconstruct
  args:
  - &id002 !!python/name:numpy.ndarray ''
  - !!python/tuple
    - 0
  - !!binary |
    Yg==
  state: !!python/tuple
  - 1
  - !!python/tuple
    - 2
    - 2
  - !!python/object/apply:numpy.dtype
    args:
    - i2
    - false
    - true
    state: !!python/tuple
    - 3
    - '>'
    - null
    - null
    - null
    - -1
    - -1
    - 0
  - false
  - !!binary |
    AAAAAQACAAM=
objects: !!python/object/apply:numpy._core.multiarray._reconstruct
  args:
  - *id002
  - !!python/tuple
    - 0
  - !!binary |
    Yg==
  state: !!python/tuple
  - 1
  - !!python/tuple
    - 2
  - !!python/object/apply:numpy.dtype
    args:
    - O8
    - false
    - true
    state: !!python/tuple
    - 3
    - '|'
    - null
    - null
    - null
    - -1
    - -1
    - 63
  - false
  - - 1
    - a
path: !!python/object/apply:pathlib.PurePosixPath
- data
- train
kind: !!python/name:collections.OrderedDict ''
ordered: !!python/object/apply:collections.OrderedDict
- - - b
    - 1
  - - a
    - 2
counts: !!python/object/apply:collections.defaultdict
  args:
  - !!python/name:builtins.list ''
  dictitems:
    a:
    - 1
queue: !!python/object/apply:collections.deque
  listitems:
  - 1
  - 2
mode: &id004 !!python/object/apply:__main__.Mode
- 1
pair: !!python/object/new:__main__.Pair
- 1
- r
settings: !!python/object/new:__main__.Settings
  dictitems:
    lr: 0.5
layers: !!python/object/new:__main__.Layers
  listitems:
  - 4
  - 8
complex:
- !!python/complex '1.0+2.0j'
- !!python/complex '-1.5j'
- !!python/complex '3.0'
frozen: !!python/object/apply:builtins.frozenset
- - 1
keys:
  *id003: tuple
  *id004: enum
