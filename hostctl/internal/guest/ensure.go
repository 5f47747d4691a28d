package guest

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// ensureRunning starts the agent with the given settings on top of the earlier ones, or with only
// the earlier ones if it refuses the new.
func (g Guest) ensureRunning(ctx context.Context, bundle Bundle, given Settings) (contract.Status, error) {
	if given.IsZero() && !g.Kept.Exists() {
		if status, err := g.startIfDown(ctx); fault.CodeOf(err) != AgentFailed {
			return status, err
		}
	}
	// A feature that was installed without its binaries has left its options in the config file.
	config, err := g.readConfig(ctx, given)
	if err != nil {
		return contract.Status{}, err
	}
	earlier, err := g.earlierSettings(ctx, config, given)
	if err != nil {
		return contract.Status{}, err
	}
	wanted := given.over(earlier)
	status, err := g.runWith(ctx, bundle, config, wanted)
	switch changed := !slices.Equal(wanted, earlier); {
	case err != nil && changed:
		return status, errors.Join(err, g.restore(context.WithoutCancel(ctx), config, earlier))
	case err != nil || (!changed && (g.Kept.Exists() || len(wanted) == 0)):
		return status, err
	}
	return status, g.keep(ctx, wanted)
}

// readConfig returns the container's config file, or a new one if it has none.
func (g Guest) readConfig(ctx context.Context, given Settings) ([]byte, error) {
	config, err := g.Route.ReadFile(ctx, contract.ConfigFile)
	if fault.CodeOf(err) == fault.NotFound {
		return g.baseConfig(given)
	}
	return config, err
}

// earlierSettings returns the settings that the host keeps. If it keeps none, they are those in the
// config file, where an older hostctl left them.
func (g Guest) earlierSettings(ctx context.Context, config []byte, given Settings) (section, error) {
	if g.Kept.Exists() {
		return g.Kept.load()
	}
	// New flags replace the earlier ones, so whoever gives them does not count on those.
	if given.Flags != nil || bytes.Contains(config, []byte(contract.ConfigSectionEnd)) {
		return sectionIn(config), nil
	}
	return nil, g.checkNoneLost(ctx)
}

// checkNoneLost refuses a workspace whose volume says that it has settings. It is for when none were found.
func (g Guest) checkNoneLost(ctx context.Context) error {
	_, err := g.Route.ReadFile(ctx, contract.SettingsMark)
	switch {
	case fault.CodeOf(err) == fault.NotFound:
		return nil
	case err != nil:
		return err
	}
	return fault.New(fault.Denied, "the workspace was given settings, and they are not in hostctl's data directory").
		Next("Use the --data-dir that it was made with, or give them again with `hostctl up NAME -- FLAGS`.")
}

// runWith returns once the agent answers with these settings. It restarts one that has others.
func (g Guest) runWith(ctx context.Context, bundle Bundle, config []byte, settings section) (contract.Status, error) {
	wanted, err := settings.applyTo(config)
	if err != nil {
		return contract.Status{}, err
	}
	status, err := g.Status(ctx)
	switch {
	case errors.Is(err, ErrNoAgent):
		err = g.install(ctx, bundle, wanted)
	case !bytes.Equal(wanted, config):
		if status.Running || err != nil {
			err = g.runAgent(ctx, "stop")
		}
		if err == nil {
			err = g.Write(ctx, configFile(wanted))
		}
	case status.Running:
		return status, nil
	}
	if err != nil {
		return contract.Status{}, err
	}
	return g.start(ctx)
}

// restore starts the agent with earlier settings, after it has failed to start with new ones.
func (g Guest) restore(ctx context.Context, config []byte, earlier section) error {
	config, err := earlier.applyTo(config)
	if err == nil {
		err = g.Write(ctx, configFile(config))
	}
	// If the earlier settings were lost, the agent would refuse to start.
	if err == nil && (len(earlier) > 0 || g.checkNoneLost(ctx) == nil) {
		_, err = g.start(ctx)
	}
	return err
}

// keep saves the settings on the host, and marks the volume so that no agent starts without them.
func (g Guest) keep(ctx context.Context, settings section) error {
	if g.Kept == "" {
		return nil
	}
	if err := g.Kept.save(settings); err != nil {
		return err
	}
	return g.Write(ctx, File{Name: contract.SettingsMark, Mode: 0o644})
}
