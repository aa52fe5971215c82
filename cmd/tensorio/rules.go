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

// ruleParser makes a rule from the two sides of a flag's last "=".
type ruleParser func(left, right string) (rule, error)

// addRuleFlags adds flags that append to one list, so that the rules run in the order given.
func addRuleFlags(cmd *cobra.Command, rules *[]rule) {
	add := func(name, form string, parse ruleParser, usage string) {
		cmd.Flags().Var(funcFlag{form, func(text string) error {
			r, err := parseRule(text, form, parse)
			*rules = append(*rules, r)
			return err
		}}, name, usage)
	}
	add("remap", "REGEXP=TEXT", parseRemap, "then rename the paths that match; $1 is a group; repeatable")
	add("concat", "TO=A,B[@AXIS]", parseConcat, "join the tensors whose paths end in A and B, in order with --remap")
	add("split", "FROM=A,B[@AXIS]", parseSplit, "cut tensors into equal parts")
	add("split-at", "FROM=A:N,B:N[@AXIS]", parseSplitAt, "cut tensors into parts of these lengths")
	add("stack", "TO=FROM", parseStack, "join numbered tensors along a new axis; * in FROM is the index")
	add("unstack", "FROM=TO", parseUnstack, "make a tensor of each index of the first axis; * in TO is the index")
}

func parseRule(text, form string, parse ruleParser) (rule, error) {
	at := strings.LastIndexByte(text, '=')
	if at < 0 {
		return rule{}, fmt.Errorf("expected %s", form)
	}
	r, err := parse(text[:at], text[at+1:])
	if err != nil {
		return r, err
	}
	_, err = record.Select(new(nested.Dict), r.option) // checks the arguments
	if errors.Is(err, codec.ErrNotFound) {
		return r, nil // an empty dict has no key for the rule
	}
	return r, err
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
