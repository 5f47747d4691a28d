package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/fault"
)

func (a *app) providerCommand() *cobra.Command {
	list := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the providers", Args: cobra.NoArgs,
		Example: "  hostctl provider list",
		RunE: a.withHost(func(ctx context.Context, _ *workspace.Host, _ []string) error {
			providers, err := a.devpod.Providers(ctx)
			if err != nil {
				return err
			}
			return show(a, providers, func(out io.Writer) {
				rows := [][]string{{"NAME", "DEFAULT", "DESCRIPTION"}}
				for _, p := range providers {
					rows = append(rows, []string{p.Name, strconv.FormatBool(p.Default), strings.Join(strings.Fields(p.Description), " ")})
				}
				printTable(out, rows)
			})
		}),
	}

	add := &cobra.Command{
		Use: "add NAME|SOURCE", Short: "Add a DevPod provider, and make it the default", Args: cobra.ExactArgs(1),
		Example: "  hostctl provider add kubernetes -o DISK_SIZE=20Gi",
	}
	given := add.Flags().StringArrayP("option", "o", nil, "Set `NAME=value`, or take NAME from the environment (repeatable)")
	add.RunE = a.withHost(func(ctx context.Context, _ *workspace.Host, args []string) error {
		options := devpod.Options{}
		for _, option := range *given {
			name, value, isSet := assignment(option)
			if !isSet {
				// The message does not quote the option, which may be a secret that was given without its name.
				return fault.New(fault.InvalidArgument, "an option has no value, and is not a variable here").Next("Give it as NAME=value.")
			}
			options[name] = value
		}
		if err := a.devpod.AddProvider(ctx, args[0], options, a.progress); err != nil {
			return err
		}
		return show(a, struct {
			Name string `json:"name"`
		}{args[0]}, func(out io.Writer) { fmt.Fprintf(out, "Added %s.\n", args[0]) })
	})

	cmd := &cobra.Command{
		Use: "provider", Short: "List or add the DevPod providers that workspaces can run on", Args: cobra.NoArgs, RunE: list.RunE,
		Example: "  hostctl provider list\n  hostctl provider add kubernetes",
	}
	cmd.AddCommand(list, add)
	return cmd
}

// assignment reads NAME=value, or a bare NAME whose value is in the environment.
func assignment(text string) (name, value string, isSet bool) {
	if name, value, isSet = strings.Cut(text, "="); !isSet {
		value, isSet = os.LookupEnv(name)
	}
	return name, value, isSet
}
