package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/backend"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
)

// verdict is the result of one check. A warning does not stop hostctl from working.
type verdict string

const (
	passed  verdict = "ok"
	warning verdict = "warning"
	failed  verdict = "failed"
)

type check struct {
	Name    string  `json:"name"`
	Verdict verdict `json:"verdict"`
	Detail  string  `json:"detail"`
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "doctor [NAME]",
		Short:   "Check this machine's tools, or with NAME, which protections hold in that workspace",
		Example: "  hostctl doctor\n  hostctl doctor api",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: a.completeName(0),
		RunE: a.withHost(func(ctx context.Context, host *workspace.Host, args []string) error {
			if len(args) > 0 {
				w, err := find(ctx, host, args)
				if err != nil {
					return err
				}
				return a.runAgentCommand(ctx, w, false, "doctor")
			}
			checks := slices.Concat(a.checkDocker(ctx), checkTools(ctx, host), checkDevPod(ctx, a.devpod))
			err := show(a, checks, func(out io.Writer) {
				var rows [][]string
				for _, c := range checks {
					rows = append(rows, []string{string(c.Verdict), c.Name, c.Detail})
				}
				printTable(out, rows)
			})
			if err == nil && slices.ContainsFunc(checks, func(c check) bool { return c.Verdict == failed }) {
				return exitCode(exitFailed)
			}
			return err
		}),
	}
}

func (a *app) checkDocker(ctx context.Context) []check {
	info, err := a.docker.Engine.Info(ctx)
	engine := check{"Docker", passed, fmt.Sprintf("%s at %s, with %s of memory", info.Version, a.docker.Engine.Host, size(info.Memory))}
	switch {
	case err != nil && a.devpod.CLI != nil:
		engine.Verdict, engine.Detail = warning, err.Error()
	case err != nil:
		engine.Verdict, engine.Detail = failed, err.Error()
	case !info.LimitsMemory:
		engine.Verdict, engine.Detail = warning, engine.Detail+". It cannot limit memory: enable the memory cgroup."
	}

	agent := check{Name: "agent", Verdict: passed}
	if agent.Detail, err = a.docker.Bundle.Agent(cmp.Or(guest.Architecture(info.Architecture), runtime.GOARCH)); err != nil {
		agent.Verdict, agent.Detail = failed, err.Error()
	}
	feature := check{"feature", passed, a.docker.Bundle.Feature()}
	if _, err := os.Stat(filepath.Join(feature.Detail, "install.sh")); err != nil {
		feature.Verdict, feature.Detail = warning, "not installed beside hostctl, so `hostctl init` needs --feature"
	}
	return []check{engine, agent, feature}
}

func checkTools(ctx context.Context, host *workspace.Host) []check {
	version := func(name, without string, command ...string) check {
		if len(command) > 0 {
			result, err := program.Capture(ctx, program.Call{Path: command[0], Args: command[1:], Limit: host.Limits.Query})
			if line, _, _ := strings.Cut(result.Text(), "\n"); err == nil && result.Code == 0 {
				return check{name, passed, line}
			}
		}
		return check{name, warning, "not found, or not working; " + without}
	}
	compose := devcontainer.Compose(ctx)
	if compose != nil {
		compose = append(compose, "version")
	}
	return []check{
		version("git", "URLs and --branch need it", "git", "--version"),
		version("devcontainer CLI", "a devcontainer.json needs it or DevPod: npm install -g @devcontainers/cli", "devcontainer", "--version"),
		version("Compose", "a devcontainer.json with dockerComposeFile needs it", compose...),
	}
}

func checkDevPod(ctx context.Context, b backend.DevPod) []check {
	cli := b.CLI
	if cli == nil {
		return []check{{"DevPod", warning, "not found; only workspaces on other machines need it"}}
	}
	version, err := cli.Version(ctx)
	var providers []devpod.Provider
	if err == nil {
		providers, err = cli.Providers(ctx)
	}
	if err != nil {
		return []check{{"DevPod", failed, err.Error()}}
	}
	checks := []check{{"DevPod", passed, fmt.Sprintf("%s at %s; providers: %d", version, cli.Path, len(providers))}}
	if forwards, err := cli.ForwardsCredentials(ctx); err == nil && forwards {
		checks = append(checks, check{"DevPod's logins", warning, devpod.CredentialsNotice})
	}
	for _, provider := range providers {
		if provider.Kubernetes.IsKubernetes() {
			cluster := check{Name: "provider " + provider.Name, Verdict: passed}
			if cluster.Detail, err = b.CheckCluster(ctx, provider.Kubernetes); err != nil {
				cluster.Verdict, cluster.Detail = warning, err.Error()
			}
			checks = append(checks, cluster)
		}
	}
	return checks
}
