---
!!map {
  ? !!str "name"
  : !!str "r\xE9seau \U0001F600 <b>",
  ? !!str "floats"
  : !!seq [
    !!float "1.0",
    !!float "-0.0",
    !!float "1.0e-05",
    !!float "0.0001",
    !!float "1.0e+16",
    !!float "0.1",
    !!float ".inf",
    !!float "-.inf",
    !!float ".nan",
  ],
  ? !!str "ints"
  : !!seq [
    !!int "0",
    !!int "-7",
    !!int "9223372036854775807",
    !!int "9223372036854775808",
    !!int "-1000000000000000000000000000000",
  ],
  ? !!str "flags"
  : !!map {
    ? !!str "on"
    : !!bool "true",
    ? !!str "off"
    : !!bool "false",
    ? !!str "unset"
    : !!null "null",
  },
  ? !!str "lookalikes"
  : !!seq [
    !!str "yes",
    !!str "1:30",
    !!str "017",
    !!str "0o17",
    !!str "08",
    !!str "-.5",
    !!str "2001-1-2",
    !!str "=",
    !!str "<<",
  ],
  ? !!str "texts"
  : !!seq [
    !!str "",
    !!str "two\nlines",
    !!str "tab\t\x7F",
    !!str "a: b",
    !!str "back\\/slash",
    !!str "lone \uD800",
  ],
  ? !!str "empty"
  : !!seq [
    !!seq [],
    !!map {},
  ],
}
