package manual

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// visible returns cmd and all the commands below it that --help lists.
func visible(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			all = append(all, visible(child)...)
		}
	}
	return all
}

// Commands describes a program's commands in Markdown. Each flag is described once.
// The flags in settings are left out, because the page has a table of them.
func Commands(root *cobra.Command, settings *pflag.FlagSet) string {
	var page strings.Builder
	described := map[string]bool{}
	for _, cmd := range visible(root) {
		if cmd == root {
			if root.HasPersistentFlags() {
				page.WriteString("\n## Flags of every command\n\n")
				root.PersistentFlags().VisitAll(func(flag *pflag.Flag) { page.WriteString(describe(flag)) })
			}
			continue
		}
		fmt.Fprintf(&page, "\n## `%s %s`\n\n%s.\n", cmd.Parent().CommandPath(), cmd.Use, escape(cmd.Short))
		var own, repeated []string
		cmd.NonInheritedFlags().VisitAll(func(flag *pflag.Flag) {
			line := describe(flag)
			switch setting := settings.Lookup(flag.Name); {
			case flag.Hidden, setting != nil && setting.Usage == flag.Usage:
			case described[line]:
				repeated = append(repeated, "`--"+flag.Name+"`")
			default:
				described[line], own = true, append(own, line)
			}
		})
		if len(repeated) > 0 {
			own = append(own, "- As above: "+strings.Join(repeated, ", ")+"\n")
		}
		if len(own) > 0 {
			page.WriteString("\n" + strings.Join(own, ""))
		}
	}
	return page.String()
}

func describe(flag *pflag.Flag) string {
	argument, usage := pflag.UnquoteUsage(flag)
	name := strings.TrimSpace("--" + flag.Name + " " + argument)
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		usage += " (default " + flag.DefValue + ")"
	}
	return fmt.Sprintf("- `%s`: %s\n", name, escape(usage))
}

var escape = strings.NewReplacer("*", `\*`, "<", `\<`).Replace

// afterCommand matches what follows the command in a line of an example: a pipe, a redirection or an explanation.
var afterCommand = regexp.MustCompile(`( [|>]|  ).*`)

// CheckExamples requires each command's --help to have an example, whose lines the program would accept.
func CheckExamples(t *testing.T, newRoot func() *cobra.Command) {
	t.Helper()
	for _, cmd := range visible(newRoot()) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("`%s --help` has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			if err := accepts(newRoot(), afterCommand.ReplaceAllString(strings.TrimSpace(line), "")); err != nil {
				t.Errorf("`%s --help` has the example %q: %v", cmd.CommandPath(), line, err)
			}
		}
	}
}

func accepts(root *cobra.Command, line string) error {
	words, err := shellquote.Split(line)
	if err != nil {
		return err
	}
	cmd, args, err := root.Find(words[slices.Index(words, root.Name())+1:])
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}
