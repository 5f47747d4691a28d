package cli

import (
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"bulkhead/agent/internal/app/daemon"
	"bulkhead/internal/contract"
)

func superviseCommand() *cobra.Command {
	return &cobra.Command{Use: daemon.SuperviseCommand, Hidden: true, RunE: func(cmd *cobra.Command, _ []string) error {
		ctx, stop := untilSignalled(cmd)
		defer stop()
		return daemon.Supervise(ctx, logger(slog.LevelInfo))
	}}
}

func workerCommand() *cobra.Command {
	return &cobra.Command{Use: daemon.WorkerCommand, Hidden: true, RunE: runWorker}
}

func runWorker(cmd *cobra.Command, _ []string) error {
	ctx, stop := untilSignalled(cmd)
	defer stop()
	in, err := daemon.Inherit()
	if err != nil {
		return err
	}
	mode := daemonMode(in.Settings, in.Dir)
	a, err := openAgent(in.Settings, in.Dir, mode)
	if err != nil {
		return err
	}
	defer a.close()

	status := contract.Status{
		Running: true, Version: contract.Version, PID: os.Getpid(), Started: time.Now(),
		User:  daemon.UserByID(os.Geteuid(), os.Getegid()).String(),
		Roots: in.Settings.Roots, Shell: in.Settings.Shell, ToolSets: a.server.SetNames(), Covers: true, ListenError: in.ListenError,
	}
	hooks, err := a.coverService()
	if err != nil {
		return err
	}
	web := a.httpOptions()
	servers, ctx := errgroup.WithContext(ctx)
	service := daemon.Service{Server: a.server, Settings: in.Settings, HTTPToken: web.Token, UpdateEnv: a.runner.SetEnv, Cover: hooks.Serve, Status: func() contract.Status {
		now := status
		now.Mode = string(mode.Mode())
		return now
	}}
	if in.Settings.ProxyFor != "" {
		serve, err := a.openProxy(&service)
		if err != nil {
			return err
		}
		servers.Go(func() error { return serve(ctx) })
	}
	if in.HTTP != nil {
		status.Listen = in.HTTP.Addr().String()
		servers.Go(func() error { return a.server.ServeListener(ctx, in.HTTP, web) })
	}
	a.log.Info("serving", "address", status.Listen, "roots", status.Roots, "user", status.User, "shell", status.Shell, "mode", mode.Mode())
	servers.Go(func() error { return service.Serve(ctx, in.Dir, in.Socket) })
	return servers.Wait()
}
