package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"bulkhead/hostctl/internal/network"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/fault"
)

var ruleForms = "HOST, *.HOST, HOST:PORT, " + strings.Join(network.Ecosystems(), ", ") + " or " + network.Origin

// addAccessFlags adds the flags for an allowlist, and returns a function that reads them.
func addAccessFlags(flags *pflag.FlagSet) func() (workspace.Access, error) {
	rules := flags.StringArray("allow", nil, "Cut the network, except for this `RULE`: "+ruleForms+" (repeatable)")
	push := flags.Bool("allow-push", false, "Let git push the workspace's own branch to the origin")
	credentials := flags.StringArray("credential", nil, "Add your variable as the login for a URL, outside the container: `VARIABLE=URL` (repeatable)")
	return func() (workspace.Access, error) {
		access := workspace.Access{Push: *push}
		for _, text := range *rules {
			rule, err := network.ParseRule(text)
			if err != nil {
				return access, err
			}
			access.Rules = append(access.Rules, rule)
		}
		for _, text := range *credentials {
			credential, err := network.ParseCredential(text)
			if err != nil {
				return access, err
			}
			if os.Getenv(credential.Variable) == "" {
				return access, fault.New(fault.InvalidArgument, "the variable that --credential names for %s is not set", credential.URL).
					Next("Export it, and give its name without a $.")
			}
			access.Credentials = append(access.Credentials, credential)
		}
		return access, nil
	}
}

// netView is what `hostctl net` prints.
type netView struct {
	Name string `json:"name"`
	network.Policy
	Traffic network.Record `json:"traffic"`
}

func needAllowlist(w workspace.Workspace) error {
	if w.Allowlist == nil {
		return fault.New(fault.NotFound, "the workspace %s has no allowlist, so hostctl neither limits nor sees its traffic", w.Name).
			Next("Delete it and make it again with --allow RULE.")
	}
	return w.CheckIsolated()
}

func (a *app) netCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "net [NAME]", Short: "List a workspace's allowlist, and what was allowed and denied",
		Example: "  hostctl net\n  hostctl net allow docs.example.com\n  hostctl net deny npm my-project",
	}
	cmd.AddCommand(a.ruleCommand("allow", "Let the workspace reach more, at once"), a.ruleCommand("deny", "Take access away, also from open connections"), a.netServeCommand())
	return a.withWorkspace(cmd, func(_ context.Context, _ *workspace.Host, w workspace.Workspace) error {
		if err := needAllowlist(w); err != nil {
			return err
		}
		policy, err := w.Allowlist.Policy().Load()
		if err != nil {
			return err
		}
		record, err := w.Allowlist.Record().Load()
		if err != nil {
			return err
		}
		v := netView{Name: w.Name, Policy: policy, Traffic: append(network.Record{}, record...)}
		v.Rules = append([]network.Rule{}, v.Rules...)
		return show(a, v, v.print)
	})
}

func (a *app) ruleCommand(verb, short string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " RULE [NAME]", Short: short, Long: short + ".\nRULE is " + ruleForms + ".",
		Example: "  hostctl net " + verb + " docs.example.com\n  hostctl net " + verb + " npm api",
		Args:    cobra.RangeArgs(1, 2), ValidArgsFunction: a.completeName(1),
		RunE: a.withHost(func(ctx context.Context, host *workspace.Host, args []string) error {
			rule, err := network.ParseRule(args[0])
			if err != nil {
				return err
			}
			rule.Deny = verb == "deny"
			w, err := find(ctx, host, args[1:])
			if err == nil {
				err = needAllowlist(w)
			}
			if err == nil {
				err = host.Grant(ctx, w, workspace.Access{Rules: []network.Rule{rule}}, a.console(ctx, false))
			}
			if err != nil {
				return err
			}
			policy, err := w.Allowlist.Policy().Load()
			if err != nil {
				return err
			}
			return show(a, policy, func(out io.Writer) { printPolicy(out, w.Name, policy) })
		}),
	}
}

func (a *app) netServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "serve [NAME]", Short: "Carry the workspace's traffic until Ctrl-C, as run, mcp, exec and forward do while they last",
		Example: "  hostctl net serve api",
	}
	return a.withWorkspace(cmd, func(ctx context.Context, host *workspace.Host, w workspace.Workspace) error {
		if _, err := w.Inside(); err != nil {
			return err
		} else if err := needAllowlist(w); err != nil {
			return err
		}
		stop, err := host.ServeNetwork(ctx, w)
		if err != nil {
			return err
		}
		defer stop()
		fmt.Fprintf(a.log, "Serving the network of %s. Ctrl-C ends it.\n", w.Name)
		<-ctx.Done()
		return nil
	})
}

// printAllowlist prints a workspace's rules, if it has an allowlist.
func printAllowlist(out io.Writer, w workspace.Workspace) {
	if w.Allowlist != nil {
		policy, _ := w.Allowlist.Policy().Load() // Rules that cannot be read allow nothing.
		printPolicy(out, w.Name, policy)
	}
}

func printPolicy(out io.Writer, name string, policy network.Policy) {
	var rows [][]string
	for _, rule := range policy.Rules {
		verb, detail := "  allow", strings.Join(rule.Hosts, ", ")
		switch {
		case rule.Deny:
			verb = "  deny"
		case rule.Name == network.Origin && policy.PushBranch != "":
			detail = policy.Remote + ", with your login: fetch, and push to " + policy.PushBranch
		case rule.Name == network.Origin:
			detail = policy.Remote + ", with your login: fetch only"
		}
		rows = append(rows, slices.DeleteFunc([]string{verb, rule.Name, detail}, func(cell string) bool { return cell == "" }))
	}
	for _, c := range policy.Credentials {
		rows = append(rows, []string{"  login", c.Variable, c.URL + ", as " + c.LocalURL()})
	}
	if len(rows) == 0 {
		fmt.Fprintf(out, "The network of %s is cut, and nothing is allowed. `hostctl net allow RULE %[1]s` adds a rule.\n", name)
		return
	}
	fmt.Fprintf(out, "The network of %s is cut, except for:\n", name)
	printTable(out, rows)
}

func (v netView) print(out io.Writer) {
	printPolicy(out, v.Name, v.Policy)
	if len(v.Traffic) == 0 {
		return
	}
	rows := [][]string{{"DESTINATION", "ALLOWED", "DENIED", "SENT", "RECEIVED", "LAST DENIAL"}}
	for _, u := range v.Traffic {
		rows = append(rows, []string{
			u.Destination, strconv.FormatInt(u.Allowed, 10), strconv.FormatInt(u.Denied, 10), size(u.Sent), size(u.Received), cmp.Or(u.Reason, none),
		})
	}
	fmt.Fprintln(out)
	printTable(out, rows)
}

// networkState is the line of `hostctl status` about the allowlist, or "" if there is none.
func networkState(w workspace.Workspace) string {
	if err := w.CheckIsolated(); err != nil {
		return err.Error()
	} else if w.Allowlist == nil {
		return ""
	}
	return "allowlist: see `hostctl net " + w.Name + "`"
}
