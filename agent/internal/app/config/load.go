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

// Sources are where settings come from. Flags override variables, which override the file.
type Sources struct {
	Flags  *pflag.FlagSet
	Getenv func(string) string
	File   string // The file need not exist.
}

// rawValue is the unparsed text of a setting, with one line for each item of a list, and the
// flag, variable or line of the file that it came from.
type rawValue struct{ text, origin string }

// rawSettings maps each variable's name to its value. Sources are applied from lowest to
// highest precedence, so a later value replaces an earlier one.
type rawSettings map[string]rawValue

func (l rawSettings) set(o Option, value rawValue) {
	if earlier, ok := l[o.Variable]; ok && o.field.Tag.Get("adds") == "true" {
		value.text = earlier.text + "\n" + value.text
	}
	l[o.Variable] = value
}

func (l rawSettings) setText(o Option, text, origin string) {
	if text = strings.TrimSpace(text); text != "" {
		l.set(o, rawValue{strings.Join(o.split(text), "\n"), origin})
	}
}

func (l rawSettings) setFlags(flags *pflag.FlagSet, where string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if v, ok := flag.Value.(*flagValue); ok && v.values != nil {
			l.set(v.option, rawValue{v.String(), "--" + v.option.Flag + where})
		}
	})
}

// Load reads and validates the settings. Paths in the result are absolute.
// Roots is empty if none was named: see WithRoots.
func Load(from Sources) (Settings, error) {
	options, values := Options(), rawSettings{}
	if err := values.setFile(from.File, options); err != nil {
		return Settings{}, err
	}
	for _, o := range options {
		if o.LegacyVariable != "" {
			values.setText(o, from.Getenv(o.LegacyVariable), o.LegacyVariable)
		}
		values.setText(o, from.Getenv(o.Variable), o.Variable)
	}
	values.setFlags(from.Flags, "")

	environment := make(map[string]string, len(values))
	for name, value := range values {
		environment[name] = value.text
	}
	// CONTEXT_GUARD_LOG_LEVEL uses Python's names for the levels.
	environment[prefix+"LOG_LEVEL"] = strings.NewReplacer("WARNING", "WARN", "CRITICAL", "ERROR").Replace(strings.ToUpper(environment[prefix+"LOG_LEVEL"]))

	settings, err := env.ParseAsWithOptions[Settings](env.Options{
		Prefix:      prefix,
		Environment: environment,
		FuncMap:     map[reflect.Type]env.ParserFunc{reflect.TypeFor[Size](): parseSize, reflect.TypeFor[bool](): parseBool},
	})
	var bad *invalidSetting
	if parse, ok := errors.AsType[env.ParseError](err); ok {
		bad = &invalidSetting{field: parse.Name}
	} else if err != nil {
		return Settings{}, err
	} else if bad = settings.validate(); bad == nil {
		return settings, nil
	}
	return Settings{}, bad.fault(options, values)
}

// invalidSetting names a field of Settings whose value is wrong, with a sentence that says
// what would be right.
type invalidSetting struct{ field, next string }

func (p invalidSetting) fault(options []Option, values rawSettings) error {
	o := options[slices.IndexFunc(options, func(o Option) bool { return o.field.Name == p.field })]
	value := values[o.Variable]
	if p.next == "" {
		p.next = "Give " + o.expectedValue() + "."
	}
	if o.Flag == "" { // Only the token has no flag, and its value must not be printed.
		return fault.New(fault.InvalidSetting, "%s is not valid", value.origin).Next("%s", p.next)
	}
	return fault.New(fault.InvalidSetting, "%s cannot be %q", value.origin, value.text).Next("%s", p.next)
}
