package guest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// Bundle is what is installed beside hostctl: the feature, with the agents in it.
type Bundle struct {
	Dir string
	// Override, if set, is the agent to use for every architecture.
	Override string
}

// Agent returns the path of the agent for an architecture.
func (b Bundle) Agent(architecture string) (string, error) {
	file := b.Override
	if file == "" {
		file = filepath.Join(b.Feature(), "bin", "bulkhead-linux-"+architecture)
	}
	if _, err := os.Stat(file); err != nil {
		return "", fault.New(program.Unavailable, "there is no agent for linux/%s: %w", architecture, err).
			Next("Install hostctl with `make install`, or set BULKHEAD_AGENT to the agent's path.")
	}
	return file, nil
}

// Feature returns the folder of the installable feature.
func (b Bundle) Feature() string { return filepath.Join(b.Dir, "feature") }

// File is something to put into a container. A Name that ends in a slash is a
// directory, and one with a Link is a symbolic link.
type File struct {
	Name     string
	Mode     int64
	UID, GID int
	Content  []byte
	Link     string
}

func configFile(content []byte) File {
	return File{Name: contract.ConfigFile, Mode: 0o644, Content: content}
}

func (g Guest) baseConfig(settings Settings) ([]byte, error) {
	root := cmp.Or(settings.Root, g.Dir)
	if settings.Root == "" && path.Clean("/"+root) == "/" {
		return nil, fault.New(fault.InvalidArgument, "the container has no workspace folder, and the agent never takes / by default").
			Next("Name the folder with `hostctl attach --root DIR`.")
	}
	return contract.FormatConfig([]contract.ConfigLine{
		{Name: rootName, Value: root},
		{Name: userName, Value: cmp.Or(settings.User, g.User)},
	})
}

// Install copies the agent to the paths that the feature uses, together with any extra files.
// The container need not be running.
func (g Guest) Install(ctx context.Context, bundle Bundle, settings Settings, extra ...File) error {
	config, err := g.baseConfig(settings)
	if err == nil {
		config, err = settings.over(nil).applyTo(config)
	}
	if err != nil {
		return err
	}
	return g.install(ctx, bundle, config, extra...)
}

func (g Guest) install(ctx context.Context, bundle Bundle, config []byte, extra ...File) error {
	architecture, err := g.Route.Architecture(ctx)
	if err != nil {
		return err
	}
	agent, err := bundle.Agent(architecture)
	if err != nil {
		return err
	}
	binary, err := os.ReadFile(agent)
	if err != nil {
		return err
	}
	// The binary goes last, so a copy that is cut short leaves no agent that
	// lacks its settings.
	return g.Write(ctx, append(extra,
		File{Name: contract.StateVolume + "/", Mode: 0o1777},
		configFile(config),
		File{Name: contract.Binary + "-shell", Mode: 0o777, Link: path.Base(contract.Binary)},
		File{Name: contract.Binary, Mode: 0o755, Content: binary},
	)...)
}

// Write puts files into the container.
func (g Guest) Write(ctx context.Context, files ...File) error {
	var archive bytes.Buffer
	if err := writeTar(&archive, files); err != nil {
		return err
	}
	ctx, cancel := program.WithTimeout(ctx, g.Limits.Build, "the copy into the workspace")
	defer cancel()
	return g.Route.Unpack(ctx, &archive)
}

func writeTar(to io.Writer, files []File) error {
	archive := tar.NewWriter(to)
	for _, file := range files {
		header := &tar.Header{
			Name: strings.TrimPrefix(file.Name, "/"), Mode: file.Mode, Uid: file.UID, Gid: file.GID,
			Size: int64(len(file.Content)), Linkname: file.Link, ModTime: time.Now().Truncate(time.Second),
		}
		if file.Link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(file.Content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// Architecture turns the kernel's name for a processor into Go's.
func Architecture(machine string) string {
	switch machine {
	case "x86_64":
		return "amd64"
	case "aarch64":
		return "arm64"
	}
	// The name comes from the container, and becomes part of a path on the host.
	return url.PathEscape(fmt.Sprintf("%.32s", machine))
}
