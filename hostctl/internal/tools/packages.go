package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/mcpserver"
)

type packageArgs struct {
	Names []string `json:"names" doc:"Package names only: no options, versions, paths or URLs"`
}

// InstallPackages declares the tool that installs system packages in one workspace. It appends
// the names of those that it has installed to the file record.
func InstallPackages(host *workspace.Host, name, record string) mcpserver.Tool {
	var oneAtATime sync.Mutex // A package manager refuses to run beside another.
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "install_packages",
		Description: "Install system packages in the workspace, as root, with the image's own package manager.",
		Effect:      mcpserver.Changes,
		Idempotent:  true,
		OpenWorld:   true,
	}, func(ctx context.Context, _ *mcpserver.Call, args packageArgs) (mcpserver.Reply, error) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		w, err := host.Find(ctx, name)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		inside, err := w.Inside()
		if err != nil {
			return mcpserver.Reply{}, err
		}
		var log program.Tail
		if err := inside.InstallPackages(ctx, args.Names, &log); err != nil {
			return failureWithOutput(&log, err)
		}
		names := strings.Join(args.Names, " ")
		return mcpserver.Text("Installed " + names + "."), appendLine(record, names)
	})
}

func appendLine(path, line string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, line)
	return errors.Join(err, file.Close())
}
