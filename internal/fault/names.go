package fault

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Term describes a setting or an operation in plain words. A package that knows
// no flags and no tools passes a Term as an argument to New or Next, and the
// layer that talks to the user replaces it with the flag's or the tool's name.
type Term string

// Names gives the name by which users know each Term.
type Names map[Term]string

// Apply returns err with each Term in its text replaced by its name.
func (n Names) Apply(err error) error {
	f, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	named := New(f.Code, f.causeFormat.text, n.replace(f.causeFormat.args)...).Next(f.nextFormat.text, n.replace(f.nextFormat.args)...)
	return Reword(err, strings.Replace(err.Error(), f.Error(), named.Error(), 1))
}

// Sprintf is fmt.Sprintf with each Term replaced by its name, for advice that is not an error.
func (n Names) Sprintf(format string, args ...any) string {
	return fmt.Sprintf(format, n.replace(args)...)
}

func (n Names) replace(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case Term:
			if name, ok := n[arg]; ok {
				args[i] = name
			}
		case error:
			args[i] = n.Apply(arg)
		}
	}
	return args
}

// Reword returns an error that wraps err, and has another text.
func Reword(err error, text string) error { return reworded{err, text} }

type reworded struct {
	error
	text string
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.error }
