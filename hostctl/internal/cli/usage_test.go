package cli

import (
	"strings"
	"testing"
)

func TestHelpShowsASwitchWithoutAValue(t *testing.T) {
	for _, args := range [][]string{{"status", "--help"}, {"help", "status"}} {
		var out strings.Builder
		root := newApp(&out, &out).rootCommand()
		root.SetOut(&out)
		root.SetArgs(args)
		err := root.Execute()
		if help := out.String(); err != nil || !strings.Contains(help, "--json  ") || strings.Contains(help, "true|false") {
			t.Errorf("%q gives %v, and prints:\n%s", args, err, help)
		}
	}
}
