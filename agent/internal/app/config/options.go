package config

import (
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"
)

const prefix = "BULKHEAD_"

// Option describes one setting.
type Option struct {
	Flag           string // without dashes; empty where there is none
	Variable       string
	LegacyVariable string // an older server's variable for the same setting, if any
	Arg            string // empty for a switch
	Default        string
	List           string // the separator in a variable, if it is a list
	Help           string

	field reflect.StructField
}

// Options describes every setting, in the order of the fields of Settings. The result is
// computed once and shared, so callers must not change it.
var Options = sync.OnceValue(func() []Option {
	var options []Option
	for f := range reflect.TypeFor[Settings]().Fields() {
		name := f.Tag.Get("env")
		option := Option{
			Variable: prefix + name, LegacyVariable: f.Tag.Get("older"), Arg: f.Tag.Get("arg"),
			Default: f.Tag.Get("envDefault"), List: f.Tag.Get("list"), Help: f.Tag.Get("help"), field: f,
		}
		if f.Tag.Get("flag") != "-" {
			option.Flag = strings.ReplaceAll(strings.ToLower(name), "_", "-")
		}
		options = append(options, option)
	}
	return options
})

// expectedValue says what a valid value looks like.
func (o Option) expectedValue() string {
	switch o.field.Type {
	case reflect.TypeFor[bool]():
		return "true or false"
	case reflect.TypeFor[Size]():
		return "a size such as 512MiB or 2g"
	case reflect.TypeFor[slog.Level]():
		return "debug, info, warn or error"
	case reflect.TypeFor[int]():
		return "a whole number"
	default:
		return "a number"
	}
}

// AddFlags defines the named flags on flags, or all of them if none is named.
func AddFlags(flags *pflag.FlagSet, only ...string) {
	for _, option := range Options() {
		if option.Flag == "" || (len(only) > 0 && !slices.Contains(only, option.Flag)) {
			continue
		}
		flag := flags.VarPF(&flagValue{option: option}, option.Flag, "", option.Help)
		flag.DefValue = option.Default
		if option.Arg == "" {
			flag.NoOptDefVal = "true"
		}
	}
}

// flagValue only collects a flag's text. Load parses it together with the variables, so that a
// flag and its variable accept exactly the same values.
type flagValue struct {
	option Option
	values []string
}

func (v *flagValue) String() string { return strings.Join(v.values, "\n") }

func (v *flagValue) Type() string {
	if v.option.Arg == "" {
		return "bool"
	}
	return v.option.Arg
}

func (v *flagValue) Set(text string) error {
	// An unset shell variable must not quietly mean the default, and a line
	// break would split one item into two.
	if strings.TrimSpace(text) == "" || strings.Contains(text, "\n") {
		return errors.New("it is empty or holds a line break")
	}
	switch v.option.List {
	case "":
		v.values = []string{text}
	case ",":
		v.values = append(v.values, v.option.split(text)...)
	default: // A path or a glob may contain the variable's separator, so it is not split.
		v.values = append(v.values, text)
	}
	return nil
}

func (o Option) split(text string) []string {
	if o.List == "" {
		return []string{text}
	}
	var items []string
	for item := range strings.SplitSeq(text, o.List) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// TakeFlag reports whether the named flag was given exactly this value. If so, the flag counts
// as not given from then on.
func TakeFlag(flags *pflag.FlagSet, name, value string) bool {
	v := flags.Lookup(name).Value.(*flagValue)
	if !slices.Equal(v.values, []string{value}) {
		return false
	}
	v.values = nil
	return true
}

// FlagArgs returns the settings' flags that were set, as arguments for another command.
func FlagArgs(flags *pflag.FlagSet) []string {
	var args []string
	flags.Visit(func(flag *pflag.Flag) {
		if v, ok := flag.Value.(*flagValue); ok {
			for _, text := range v.values {
				args = append(args, "--"+v.option.Flag+"="+text)
			}
		}
	})
	return args
}

// DifferingFlags returns the flags that were set on the command line and whose setting differs
// between wanted and actual.
func DifferingFlags(flags *pflag.FlagSet, wanted, actual Settings) []string {
	var names []string
	flags.Visit(func(flag *pflag.Flag) {
		v, ok := flag.Value.(*flagValue)
		field := func(s Settings) any { return reflect.ValueOf(s).FieldByIndex(v.option.field.Index).Interface() }
		if ok && v.values != nil && !reflect.DeepEqual(field(wanted), field(actual)) {
			names = append(names, "--"+v.option.Flag)
		}
	})
	return names
}
