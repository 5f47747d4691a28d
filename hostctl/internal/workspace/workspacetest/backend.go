// Package workspacetest has a backend that keeps its workspaces in memory, for
// tests of the lifecycle and of the code above it.
package workspacetest

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/network"
	"bulkhead/hostctl/internal/trust"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/fault"
)

// Backend implements workspace.Backend. A test sets its fields before it uses the host.
type Backend struct {
	workspace.BackendInfo
	// ListErr makes List fail.
	ListErr error
	// OnCreate runs in Create after the workspace has been added, and can make Create fail.
	OnCreate func(ctx context.Context) error

	mu        sync.Mutex
	instances []*Instance
}

// New returns a backend of this name that can build from a devcontainer.json.
func New(name string) *Backend {
	return &Backend{BackendInfo: workspace.BackendInfo{Name: name, Title: strings.ToUpper(name), BuildsConfigs: true}}
}

// Host returns a host that has these backends, and a data directory of its own.
func Host(t *testing.T, backends ...workspace.Backend) *workspace.Host {
	t.Helper()
	data := Folder(t, "data")
	shared := workspace.Shared{
		LockDir: filepath.Join(data, "locks"), Trust: trust.Store{Dir: filepath.Join(data, "trust")}, Clones: clone.Store{Dir: filepath.Join(data, "clones")},
		Networks: network.Store{Dir: filepath.Join(data, "networks")}, SettingsDir: filepath.Join(data, "settings"),
	}
	return &workspace.Host{Shared: shared, Backends: backends, Engine: emptyEngine{}}
}

// Folder makes an empty folder of this name, whose path has no links in it.
func Folder(t *testing.T, name string) string {
	t.Helper()
	parent, err := clone.Resolve(t.TempDir())
	if err == nil {
		err = os.Mkdir(filepath.Join(parent, name), 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(parent, name)
}

// Add gives the backend a workspace, which is running unless w has another State.
func (b *Backend) Add(w workspace.Workspace) *Instance {
	instance := &Instance{backend: b, state: cmp.Or(w.State, workspace.Running)}
	w.Backend, w.Instance = b.Name, instance
	instance.listed = w
	b.mu.Lock()
	defer b.mu.Unlock()
	b.instances = append(b.instances, instance)
	return instance
}

// Info implements workspace.Backend.
func (b *Backend) Info() workspace.BackendInfo { return b.BackendInfo }

// List implements workspace.Backend.
func (b *Backend) List(context.Context) ([]workspace.Workspace, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var all []workspace.Workspace
	for _, instance := range b.instances {
		all = append(all, instance.listed)
	}
	return all, b.ListErr
}

// Create implements workspace.Backend.
func (b *Backend) Create(ctx context.Context, plan *workspace.Plan) (workspace.Workspace, error) {
	instance := b.Add(workspace.Workspace{Name: plan.Name, Folder: plan.Folder, Provider: plan.Provider, Details: workspace.Details{Image: plan.Image}})
	plan.OnFailure(func(ctx context.Context) error { return instance.Remove(ctx, true, plan.Console) })
	if b.OnCreate != nil {
		return instance.listed, b.OnCreate(ctx)
	}
	return instance.listed, nil
}

// emptyEngine has no containers of its own.
type emptyEngine struct{}

func (emptyEngine) Container(_ context.Context, name string) (workspace.Workspace, error) {
	return workspace.Workspace{}, fault.New(fault.NotFound, "there is no container %s", name).Next("Check the name.")
}

func (emptyEngine) FindAttached(context.Context, string) (workspace.Workspace, bool) {
	return workspace.Workspace{}, false
}

func (emptyEngine) ImageUsing(context.Context, string) string { return "" }

func (emptyEngine) EmptyAsRoot(context.Context, string, string) error { return errors.ErrUnsupported }
