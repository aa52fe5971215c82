{name: "r\xE9seau \U0001F600 <b>", floats: [1.0, -0.0, 1.0e-05, 0.0001, 1.0e+16, 0.1,
    .inf, -.inf, .nan], ints: [0, -7, 9223372036854775807, 9223372036854775808, -1000000000000000000000000000000],
  flags: {'on': true, 'off': false, unset: null}, lookalikes: ['yes', '1:30', '017',
    0o17, 08, -.5, 2001-1-2, '=', '<<'], texts: ['', 'two

      lines', "tab\t\x7F", 'a: b', back\/slash, "lone \uD800"], empty: [[], {}]}
