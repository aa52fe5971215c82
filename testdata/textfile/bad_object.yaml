path: !!python/object/apply:pathlib.PosixPath
- runs
