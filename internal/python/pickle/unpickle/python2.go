package unpickle

import (
	"strings"

	"github.com/tensorio/tensorio/nested"
)

// Up to protocol 2 a pickle has Python 2's names, whoever wrote it. One that is
// missing here still loads, and is still right when saved with protocol 2.
var (
	movedModules = map[string]string{
		"__builtin__": "builtins", "exceptions": "builtins", "copy_reg": "copyreg", "cPickle": "pickle",
		"UserDict": "collections", "UserList": "collections", "UserString": "collections", "_abcoll": "collections.abc",
		"StringIO": "io", "cStringIO": "io", "Queue": "queue", "ConfigParser": "configparser", "repr": "reprlib",
		"thread": "_thread", "commands": "subprocess", "urlparse": "urllib.parse", "urllib2": "urllib.request",
		"httplib": "http.client", "Cookie": "http.cookies", "cookielib": "http.cookiejar", "SocketServer": "socketserver",
	}
	movedNames = map[nested.Global]string{
		{Module: "__builtin__", Name: "xrange"}:        "builtins.range",
		{Module: "__builtin__", Name: "long"}:          "builtins.int",
		{Module: "__builtin__", Name: "unicode"}:       "builtins.str",
		{Module: "__builtin__", Name: "basestring"}:    "builtins.str",
		{Module: "__builtin__", Name: "unichr"}:        "builtins.chr",
		{Module: "__builtin__", Name: "reduce"}:        "functools.reduce",
		{Module: "__builtin__", Name: "intern"}:        "sys.intern",
		{Module: "exceptions", Name: "StandardError"}:  "builtins.Exception",
		{Module: "UserDict", Name: "IterableUserDict"}: "collections.UserDict",
		{Module: "itertools", Name: "izip"}:            "builtins.zip",
		{Module: "itertools", Name: "imap"}:            "builtins.map",
		{Module: "itertools", Name: "ifilter"}:         "builtins.filter",
		{Module: "itertools", Name: "ifilterfalse"}:    "itertools.filterfalse",
		{Module: "itertools", Name: "izip_longest"}:    "itertools.zip_longest",
	}
)

// renamed returns Python 3's name for one of Python 2's.
func renamed(g nested.Global) nested.Global {
	if moved, ok := movedNames[g]; ok {
		g.Module, g.Name, _ = strings.Cut(moved, ".")
	} else if module, ok := movedModules[g.Module]; ok {
		g.Module = module
	}
	return g
}
