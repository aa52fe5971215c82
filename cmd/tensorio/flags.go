package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// complete offers the shell a flag's values.
func complete(cmd *cobra.Command, flag string, values ...string) {
	directive := cobra.ShellCompDirectiveNoFileComp
	if len(values) > 0 && strings.HasSuffix(values[0], "=") {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, directive)))
}

var sizePattern = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?$`)

// parseSize reads a positive number such as 500, 5GB or 1.5GiB.
func parseSize(text string) (int64, error) {
	if match := sizePattern.FindStringSubmatch(text); match != nil {
		n, _ := strconv.ParseFloat(match[1], 64) // too many digits give +Inf
		if match[2] != "" {
			base := 1000.0
			if match[3] != "" {
				base = 1024
			}
			n *= math.Pow(base, float64(1+strings.Index("kmgt", strings.ToLower(match[2]))))
		}
		if n >= 1 && n < math.MaxInt64 {
			return int64(math.Round(n)), nil
		}
	}
	return 0, errors.New("expected a positive number, such as 500, 5GB or 1.5GiB")
}

// sizeFlag is a number of bytes.
type sizeFlag int64

func (s *sizeFlag) Type() string   { return "SIZE" }
func (s *sizeFlag) String() string { return strconv.FormatInt(int64(*s), 10) }

func (s *sizeFlag) Set(text string) error {
	n, err := parseSize(text)
	*s = sizeFlag(n)
	return err
}

// dtypeFlag is the name of a dtype.
type dtypeFlag tensor.DType

func (*dtypeFlag) Type() string     { return "DTYPE" }
func (d *dtypeFlag) String() string { return string(*d) }

func (d *dtypeFlag) Set(text string) error {
	parsed, err := tensor.ParseDType(text)
	*d = dtypeFlag(parsed)
	return err
}

// formatFlag is a name that codec.Format takes.
type formatFlag string

func (*formatFlag) Type() string     { return "NAME" }
func (f *formatFlag) String() string { return string(*f) }

func (f *formatFlag) Set(text string) error {
	*f = formatFlag(text)
	// A format is looked up before anything is written in it.
	if err := registry.Write(io.Discard, nil, codec.Format(text)); text != "" && errors.Is(err, codec.ErrUnknownFormat) {
		return err
	}
	return nil
}

// limitsFlag sets the fields of codec.Limits by name.
type limitsFlag struct{ limits *codec.Limits }

func (limitsFlag) Type() string   { return "NAME=VALUE" }
func (limitsFlag) String() string { return "" }

func (f limitsFlag) Set(text string) (err error) {
	name, value, _ := strings.Cut(text, "=")
	field := reflect.ValueOf(f.limits).Elem().FieldByNameFunc(func(n string) bool { return strings.EqualFold(n, name) })
	if !field.IsValid() {
		return fmt.Errorf("expected one of %s", strings.Join(limitCompletions(), " "))
	}
	n := int64(-1)
	if value != "none" {
		n, err = parseSize(value)
	}
	field.SetInt(n)
	return err
}

func limitCompletions() (names []string) {
	for field := range reflect.TypeFor[codec.Limits]().Fields() {
		names = append(names, field.Name+"=")
	}
	return names
}

// patternsFlag collects regular expressions.
type patternsFlag []*regexp.Regexp

func (*patternsFlag) Type() string   { return "REGEXP" }
func (*patternsFlag) String() string { return "" }

func (p *patternsFlag) Set(text string) error {
	pattern, err := regexp.Compile(text)
	if err == nil {
		*p = append(*p, pattern)
	}
	return err
}

func (p *patternsFlag) match(path string) bool {
	return slices.ContainsFunc(*p, func(pattern *regexp.Regexp) bool { return pattern.MatchString(path) })
}

// filter chooses values by their paths.
type filter struct{ keep, drop patternsFlag }

func (f *filter) addFlags(cmd *cobra.Command) {
	cmd.Flags().Var(&f.keep, "keep", "take only the paths that match; repeatable")
	cmd.Flags().Var(&f.drop, "drop", "leave out the paths that match; repeatable")
}

func (f *filter) takes(path string) bool {
	return (len(f.keep) == 0 || f.keep.match(path)) && !f.drop.match(path)
}

// cureFlags has the flag for each option that the library's errors name.
var cureFlags = map[codec.Cure]string{
	"codec.AllValues":    "--all-values",
	"codec.CastFloats":   "--cast",
	"codec.Compress":     "--compress",
	"codec.Densify":      "--densify",
	"codec.Format":       "--format",
	"codec.Member":       "--member",
	"codec.TensorsOnly":  "--tensors-only",
	"codec.WithMetadata": "--metadata",
	"gguf.ShardSize":     "--shard-size",
	"nested.Dict":        "--under",
	"record.Drop":        "--drop",
	"record.Remap":       "--remap",
	"registry.ShardSize": "--shard-size",
	"textfile.Indent":    "--indent",
}

// flagError names the flag for an error whose cure has several, or that has no cure.
type flagError struct {
	error
	flag string
}

// message returns an error's text without the secrets of URLs, and then the flag for its cure.
func message(err error) string {
	text := hideURLs(err.Error())
	cure, _ := errors.AsType[codec.Cure](err)
	flag := cureFlags[cure]
	if limit, ok := strings.CutPrefix(string(cure), "codec.Limits."); ok {
		flag = "--limit " + limit + "=VALUE"
	}
	if named, ok := errors.AsType[flagError](err); ok {
		flag = named.flag
	}
	if flag == "" {
		return text
	}
	return text + " (the flag is " + flag + ")"
}
