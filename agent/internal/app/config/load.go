package config

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/caarlos0/env/v11"
	"github.com/spf13/pflag"

	"bulkhead/internal/fault"
)

// Sources are where settings come from, strongest first.
type Sources struct {
	Flags  *pflag.FlagSet
	Getenv func(string) string
	File   string // need not exist
}

// given is the text of a setting, a line for each item of a list, and the
// place that it came from.
type given struct{ text, origin string }

// layers holds the strongest value so far of each variable.
type layers map[string]given

func (l layers) set(o Option, value given) {
	if weaker, ok := l[o.Variable]; ok && o.field.Tag.Get("adds") == "true" {
		value.text = weaker.text + "\n" + value.text
	}
	l[o.Variable] = value
}

func (l layers) setText(o Option, text, origin string) {
	if text = strings.TrimSpace(text); text != "" {
		l.set(o, given{strings.Join(o.split(text), "\n"), origin})
	}
}

func (l layers) setFlags(flags *pflag.FlagSet, where string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if v, ok := flag.Value.(*flagValue); ok && flag.Changed {
			l.set(v.option, given{v.String(), "--" + v.option.Flag + where})
		}
	})
}

// Load reads and validates the settings. Paths in the result are absolute.
// Roots is empty if none was named: see WithRoots.
func Load(from Sources) (Settings, error) {
	options, values := Options(), layers{}
	if err := values.setFile(from.File, options); err != nil {
		return Settings{}, err
	}
	for _, o := range options {
		if o.Older != "" {
			values.setText(o, from.Getenv(o.Older), o.Older)
		}
		values.setText(o, from.Getenv(o.Variable), o.Variable)
	}
	values.setFlags(from.Flags, "")

	environment := make(map[string]string, len(values))
	for name, value := range values {
		environment[name] = value.text
	}
	// The resource guard's levels are Python's.
	environment[prefix+"LOG_LEVEL"] = strings.NewReplacer("WARNING", "WARN", "CRITICAL", "ERROR").Replace(strings.ToUpper(environment[prefix+"LOG_LEVEL"]))

	settings, err := env.ParseAsWithOptions[Settings](env.Options{
		Prefix:      prefix,
		Environment: environment,
		FuncMap:     map[reflect.Type]env.ParserFunc{reflect.TypeFor[Size](): parseSize, reflect.TypeFor[bool](): parseBool},
	})
	var bad *problem
	if parse, ok := errors.AsType[env.ParseError](err); ok {
		bad = &problem{field: parse.Name}
	} else if err != nil {
		return Settings{}, err
	} else if bad = settings.validate(); bad == nil {
		return settings, nil
	}
	return Settings{}, bad.fault(options, values)
}

// problem is a setting that is wrong, and a sentence on what would be right.
type problem struct{ field, next string }

func (p problem) fault(options []Option, values layers) error {
	o := options[slices.IndexFunc(options, func(o Option) bool { return o.field.Name == p.field })]
	value := values[o.Variable]
	if p.next == "" {
		p.next = "Give " + o.expects() + "."
	}
	if o.Flag == "" { // a secret
		return fault.New(fault.InvalidSetting, "%s is not valid", value.origin).Next("%s", p.next)
	}
	return fault.New(fault.InvalidSetting, "%s cannot be %q", value.origin, value.text).Next("%s", p.next)
}
