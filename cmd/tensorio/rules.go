package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
)

// rule is an option of package record that changes keys, and its Go source.
type rule struct {
	option record.Option
	source string
}

// ruleFlag adds to a list that several flags share, so that it has the order in which they were given.
type ruleFlag struct {
	rules *[]rule
	form  string
	parse func(left, right string) (rule, error) // the two sides of the last "="
}

func addRuleFlags(cmd *cobra.Command, rules *[]rule) {
	flags := cmd.Flags()
	flags.Var(ruleFlag{rules, "REGEXP=TEXT", parseRemap}, "remap", "then rename the paths that match; $1 is a group; repeatable")
	flags.Var(ruleFlag{rules, "TO=A,B[@AXIS]", parseConcat}, "concat", "join the tensors whose paths end in A and B, in order with --remap")
	flags.Var(ruleFlag{rules, "FROM=A,B[@AXIS]", parseSplit}, "split", "cut tensors into equal parts")
	flags.Var(ruleFlag{rules, "FROM=A:N,B:N[@AXIS]", parseSplitAt}, "split-at", "cut tensors into parts of these lengths")
	flags.Var(ruleFlag{rules, "TO=FROM", parseStack}, "stack", "join numbered tensors along a new axis; * in FROM is the index")
	flags.Var(ruleFlag{rules, "FROM=TO", parseUnstack}, "unstack", "make a tensor of each index of the first axis; * in TO is the index")
}

func (f ruleFlag) Type() string { return f.form }
func (ruleFlag) String() string { return "" }

func (f ruleFlag) Set(text string) error {
	at := strings.LastIndexByte(text, '=')
	if at < 0 && f.form == "REGEXP=TEXT" {
		return errors.New(`expected a pattern, "=" and its replacement, as in '^module\.='`)
	} else if at < 0 {
		return fmt.Errorf("expected %s", f.form)
	}
	r, err := f.parse(text[:at], text[at+1:])
	if err != nil {
		return err
	}
	*f.rules = append(*f.rules, r)
	_, err = record.Select(new(nested.Dict), r.option) // checks the arguments
	if errors.Is(err, codec.ErrNotFound) {
		return nil // an empty dict has no key for the rule
	}
	return err
}

func parseRemap(pattern, replacement string) (rule, error) {
	_, err := regexp.Compile(pattern)
	return rule{record.Remap(pattern, replacement), fmt.Sprintf("record.Remap(%#q, %q)", pattern, replacement)}, err
}

func parseConcat(to, list string) (rule, error) {
	from, axis, err := namesAndAxis(list)
	return rule{record.Concat(to, axis, from...), fmt.Sprintf("record.Concat(%q, %d, %s)", to, axis, goArguments(from))}, err
}

func parseSplit(from, list string) (rule, error) {
	to, axis, err := namesAndAxis(list)
	return rule{record.Split(from, axis, to...), fmt.Sprintf("record.Split(%q, %d, %s)", from, axis, goArguments(to))}, err
}

func parseSplitAt(from, list string) (rule, error) {
	to, axis, err := namesAndAxis(list)
	if err != nil {
		return rule{}, err
	}
	lengths := make([]int, len(to))
	for i, part := range to {
		at := strings.LastIndexByte(part, ':')
		lengths[i], err = strconv.Atoi(part[at+1:])
		if at < 0 || err != nil {
			return rule{}, fmt.Errorf(`expected a name, ":" and a length, not %q`, part)
		}
		to[i] = part[:at]
	}
	return rule{record.SplitAt(from, axis, lengths, to...), fmt.Sprintf("record.SplitAt(%q, %d, %#v, %s)", from, axis, lengths, goArguments(to))}, nil
}

func parseStack(to, from string) (rule, error) {
	return rule{record.Stack(to, from), fmt.Sprintf("record.Stack(%q, %q)", to, from)}, nil
}

func parseUnstack(from, to string) (rule, error) {
	return rule{record.Unstack(from, to), fmt.Sprintf("record.Unstack(%q, %q)", from, to)}, nil
}

// namesAndAxis reads "a,b@1". Without an axis it is 0.
func namesAndAxis(text string) (names []string, axis int, err error) {
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		axis, err = strconv.Atoi(text[at+1:])
		if err != nil {
			return nil, 0, fmt.Errorf(`expected an axis after "@", not %q`, text[at+1:])
		}
		text = text[:at]
	}
	return strings.Split(text, ","), axis, nil
}

func goArguments(names []string) string {
	return strings.TrimSuffix(strings.TrimPrefix(fmt.Sprintf("%#v", names), "[]string{"), "}")
}
