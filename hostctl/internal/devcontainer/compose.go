package devcontainer

import (
	"context"
	"time"

	"github.com/tailscale/hujson"

	"bulkhead/hostctl/internal/program"
)

// ComposeFiles returns the Compose files that the configuration is built from.
func (c *Config) ComposeFiles() []string {
	value, ok := member(c.root, "dockerComposeFile")
	if !ok {
		return nil
	}
	return c.composeFilesIn(value)
}

func (c *Config) composeFilesIn(value hujson.Value) []string {
	files := []string{}
	for _, item := range items(value) {
		files = append(files, c.resolve(textOf(item)))
	}
	return files
}

// UsesCompose reports whether Compose makes the container, so that runArgs do nothing.
func (c *Config) UsesCompose() bool { return c.ComposeFiles() != nil }

// composeLimit bounds `compose config`, which only reads files.
const composeLimit = time.Minute

// Compose returns the command that runs Compose here, or nil if there is none.
func Compose(ctx context.Context) []string {
	for _, command := range [][]string{{"docker", "compose"}, {"docker-compose"}} {
		call := program.Call{Path: command[0], Args: append(command[1:], "version"), Limit: composeLimit}
		if code, err := program.Run(ctx, call); err == nil && code == 0 {
			return command
		}
	}
	return nil
}

// resolveCompose returns the output of `compose config` for the files. It returns nothing if
// Compose fails, and in that case Compose cannot start them either.
func resolveCompose(ctx context.Context, folder string, files []string) []byte {
	command := Compose(ctx)
	if command == nil {
		return nil
	}
	for _, file := range files {
		command = append(command, "--file="+file)
	}
	result, _ := program.Capture(ctx, program.Call{Path: command[0], Args: append(command[1:], "config"), Dir: folder, Limit: composeLimit})
	return result.Stdout
}
