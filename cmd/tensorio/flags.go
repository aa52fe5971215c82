package main

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/registry"
	"github.com/spf13/cobra"
)

// complete offers the shell a flag's values.
func complete(cmd *cobra.Command, flag string, values ...string) {
	directive := cobra.ShellCompDirectiveNoFileComp
	if len(values) > 0 && strings.HasSuffix(values[0], "=") {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, directive)))
}

var sizePattern = lazy.Regexp(`(?i)^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?$`)

// parseSize reads a positive number such as 500, 5GB or 1.5GiB.
func parseSize(text string) (int64, error) {
	if match := sizePattern().FindStringSubmatch(text); match != nil {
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

// funcFlag is a flag that calls a function with each value. Its form names the value in the help.
type funcFlag struct {
	form string
	set  func(text string) error
}

func (f funcFlag) Type() string          { return f.form }
func (f funcFlag) Set(text string) error { return f.set(text) }
func (funcFlag) String() string          { return "" }

// parsedFlag returns a flag that stores its parsed value in dst.
func parsedFlag[T any](form string, dst *T, parse func(string) (T, error)) funcFlag {
	return funcFlag{form, func(text string) (err error) {
		*dst, err = parse(text)
		return err
	}}
}

// parseFormat checks that a name is one that codec.Format takes.
func parseFormat(name string) (string, error) {
	if _, _, err := registry.SaveFormat("", codec.Format(name)); name != "" && errors.Is(err, codec.ErrUnknownFormat) {
		return "", err
	}
	return name, nil
}

// setLimit sets a field of a.limits from text such as "Depth=none".
func (a *app) setLimit(text string) (err error) {
	name, value, _ := strings.Cut(text, "=")
	field := reflect.ValueOf(&a.limits).Elem().FieldByNameFunc(func(n string) bool { return strings.EqualFold(n, name) })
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

// cureFlags has the flag for each option that the library's errors name, without the option's package.
var cureFlags = map[string]string{
	"AllValues":    "--all-values",
	"CastFloats":   "--cast",
	"Compress":     "--compress",
	"Densify":      "--densify",
	"Dict":         "--under",
	"Drop":         "--drop",
	"Format":       "--format",
	"Indent":       "--indent",
	"Member":       "--member",
	"Remap":        "--remap",
	"ShardSize":    "--shard-size",
	"Stored":       "--stored",
	"TensorsOnly":  "--tensors-only",
	"WithMetadata": "--metadata",
}

// flagError gives an error the flag that helps, where its codec.Cure does not tell.
type flagError struct {
	error
	flag string
}

func (e flagError) Unwrap() error { return e.error }

// flagFor returns the flag that cures err, or "".
func flagFor(err error) string {
	if named, ok := errors.AsType[flagError](err); ok {
		return named.flag
	}
	cure, _ := errors.AsType[codec.Cure](err)
	_, option, _ := strings.Cut(string(cure), ".")
	if limit, ok := strings.CutPrefix(option, "Limits."); ok {
		return "--limit " + limit + "=VALUE"
	}
	return cureFlags[option]
}

// message returns an error's own text, with the secrets of URLs hidden, and then the flag that cures it.
func message(err error) string {
	text := hideURLs(err.Error())
	if flag := flagFor(err); flag != "" {
		text += " (the flag is " + flag + ")"
	}
	return text
}
