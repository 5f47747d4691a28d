package workspace

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/network"
	"bulkhead/internal/fault"
)

// Isolator is an Instance that can have an allowlist.
type Isolator interface {
	// Isolate leaves the workspace with only loopback, for good. It may stop the workspace to do so.
	// It refuses one that could get out in another way, or could reach the folder of the rules.
	Isolate(ctx context.Context, rulesDir string, console Console) error
	// RunHooks runs the lifecycle hooks that are due in a running workspace.
	RunHooks(ctx context.Context, w Workspace, skippedAtCreation bool, console Console) error
	// RunInImage returns the output of a shell script. It runs in a new container of the
	// workspace's image, with no mounts and no network, so nothing done in the workspace affects it.
	RunInImage(ctx context.Context, user, script string) (string, error)
}

// CannotIsolate is the refusal of an allowlist that would not hold. The remedy has no full stop.
func CannotIsolate(why, remedy string) error {
	return fault.New(fault.Denied, "an allowlist cannot be enforced, because %s", why).
		Next("%s, or do without one: leave out --allow, and give `run` --network bridge.", remedy)
}

// Access is what a request adds to a workspace's allowlist.
type Access struct {
	Rules       []network.Rule
	Credentials []network.Credential
	Push        bool
	// Defaults gives a new workspace an allowlist with the project's ecosystems and its origin.
	Defaults bool
	// Optional rules join the defaults, and like them are left out if they cannot be had.
	Optional []string
	// Open asks for a workspace that has no allowlist.
	Open bool
}

// explicit reports whether the user has asked for something that needs an allowlist.
func (a Access) explicit() bool { return len(a.Rules)+len(a.Credentials) > 0 || a.Push }

// checkAccess refuses a request that does not fit an existing workspace.
func (w Workspace) checkAccess(request Request) error {
	switch {
	case w.Allowlist == nil && request.Access.explicit():
		return fault.New(clone.Exists, "the workspace %s was made without an allowlist", w.Name).
			Next("Delete it and make it again with --allow, or make a second one with --name.")
	case w.Allowlist != nil && (request.Access.Open || request.Network != ""):
		return fault.New(clone.Exists, "the workspace %s has an allowlist, which cannot be taken off", w.Name).
			Next("Add to it with `hostctl net allow RULE %s`, or make a second workspace.", w.Name)
	case w.Allowlist != nil && request.GitCredentials:
		return errLoginInside
	}
	return nil
}

var errLoginInside = fault.New(fault.InvalidArgument, "--git-credentials would put your login into a workspace that has an allowlist").
	Next("Leave it out: with the rule origin, hostctl adds the login outside the container.")

// isolator returns the means to enforce a workspace's allowlist.
func (w Workspace) isolator() (Isolator, error) {
	if isolator, ok := w.Instance.(Isolator); ok {
		return isolator, nil
	}
	return nil, CannotIsolate("only the Docker backend can cut a container's network for good", "Use that backend")
}

// CheckIsolated refuses a workspace whose allowlist is not in force, as after another tool has rebuilt it.
func (w Workspace) CheckIsolated() error {
	if w.Allowlist == nil || w.Isolated {
		return nil
	}
	return fault.New(fault.Denied, "the workspace %s has an allowlist, but its container is on a network", w.Name).
		Next("Run `hostctl start %s` on the host, which cuts it off.", w.Name)
}

// isolate cuts a workspace's network, and starts it without its hooks.
func (h *Host) isolate(ctx context.Context, w Workspace, console Console) (Workspace, error) {
	isolator, err := w.isolator()
	if err != nil {
		return w, err
	}
	if err := isolator.Isolate(ctx, h.Networks.Dir, console); err != nil {
		return w, err
	}
	if w, err = open(ctx, w); err == nil && w.State != Running {
		if err = w.Instance.StartWithoutHooks(ctx); err == nil {
			w, err = open(ctx, w)
		}
	}
	return w, cmp.Or(err, w.CheckIsolated())
}

// finishStart sets up git in an isolated workspace whose agent runs. It then runs
// the hooks that are due, which reach what the allowlist allows.
func (h *Host) finishStart(ctx context.Context, w Workspace, skippedAtCreation bool, console Console) error {
	if err := w.routeOrigin(ctx); err != nil {
		console.Say("%v", err)
	}
	isolator, err := w.isolator()
	if err != nil || (!skippedAtCreation && !w.HasStartHook) {
		return err
	}
	stop, err := h.ServeNetwork(ctx, w)
	if err != nil {
		return err
	}
	defer stop()
	defer w.WatchDenials(console)()
	w.Guest = w.guest()
	return isolator.RunHooks(ctx, w, skippedAtCreation, console)
}

// Grant changes a workspace's allowlist. Connections obey the change at once.
func (h *Host) Grant(ctx context.Context, w Workspace, access Access, console Console) error {
	if err := h.grant(ctx, w, access, console); err != nil || w.State != Running {
		return err
	}
	if _, err := h.EnsureAgent(ctx, w, guest.Settings{}); err != nil {
		return err
	}
	return w.routeOrigin(ctx)
}

func (h *Host) grant(ctx context.Context, w Workspace, access Access, console Console) error {
	policy, err := w.Allowlist.Policy().Load()
	if err != nil {
		return err
	}
	rules := slices.Clone(access.Rules)
	if access.Push {
		if !w.Cloned || w.Branch == "" {
			return fault.New(fault.InvalidArgument, "--allow-push needs a workspace that has a branch of its own").Next("Make it with --branch.")
		}
		rules = append(rules, network.Rule{Name: network.Origin})
	}
	required := len(rules)
	for _, name := range access.Optional {
		rules = append(rules, network.Rule{Name: name})
	}
	if err := w.findRegistries(ctx, rules, policy); err != nil {
		return err
	}
	var usable []network.Rule
	for i, rule := range rules {
		switch err := checkRule(rule, policy); {
		case err == nil:
			usable = append(usable, rule)
		case i < required:
			return err
		case rule.IsEcosystem():
			console.Say("%s is not on the allowlist: %v.", rule.Name, fault.Cause(err))
		}
	}
	return w.Allowlist.Policy().Update(func(p *network.Policy) {
		for _, rule := range usable {
			p.Add(rule)
		}
		for _, credential := range access.Credentials {
			p.AddCredential(credential)
		}
		if access.Push {
			p.PushBranch = w.Branch
		}
	})
}

func checkRule(rule network.Rule, policy network.Policy) error {
	switch {
	case rule.Deny:
	case rule.IsEcosystem() && len(rule.Hosts) == 0:
		return fault.New(fault.NotFound, "the image has no %s that names a registry", rule.Name).Next("Add the tool to the image, or allow the registry's host by name.")
	case rule.Name == network.Origin && policy.Remote == "":
		return fault.New(fault.NotFound, "the project had no HTTPS remote named origin when its workspace was made").
			Next("Leave out the rule origin, or give the remote an https:// URL and make the workspace again.")
	}
	return nil
}

// findRegistries fills in the hosts of the ecosystems among rules. The image is asked only about those that the policy lacks.
func (w Workspace) findRegistries(ctx context.Context, rules []network.Rule, policy network.Policy) error {
	var unknown []string
	for i, rule := range rules {
		if known := slices.IndexFunc(policy.Rules, func(other network.Rule) bool { return other.Name == rule.Name }); known >= 0 {
			rules[i].Hosts = policy.Rules[known].Hosts
		} else if rule.IsEcosystem() && !rule.Deny {
			unknown = append(unknown, rule.Name)
		}
	}
	isolator, err := w.isolator()
	if err != nil || len(unknown) == 0 {
		return err
	}
	output, err := isolator.RunInImage(ctx, w.User, network.RegistryScript(unknown))
	for i, rule := range rules {
		if slices.Contains(unknown, rule.Name) {
			rules[i].Hosts = network.RegistriesIn(output, rule.Name)
		}
	}
	return err
}

// routeOrigin has git in the workspace go through hostctl for the project's repository. In a
// clone of a folder, the remote origin is that folder's path, which the container does not have.
func (w Workspace) routeOrigin(ctx context.Context) error {
	policy, err := w.Allowlist.Policy().Load()
	if err != nil || policy.Remote == "" {
		return err
	}
	var addresses []string
	if policy.Has(network.Origin) {
		if addresses = []string{strings.TrimRight(policy.Remote, "/")}; w.Cloned && filepath.IsAbs(w.Source) {
			addresses = append(addresses, w.Source)
		}
	}
	return w.Guest.RedirectGit(ctx, network.OriginURL, addresses)
}
