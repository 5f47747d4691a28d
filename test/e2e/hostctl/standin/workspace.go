package main

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

type workspace struct {
	ID       string `json:"id"`
	UID      string `json:"uid"`
	Context  string `json:"context"`
	Provider struct {
		Name    string            `json:"name"`
		Options map[string]option `json:"options"`
	} `json:"provider"`
	Source struct {
		LocalFolder   string `json:"localFolder,omitempty"`
		GitRepository string `json:"gitRepository,omitempty"`
		GitSubDir     string `json:"gitSubDir,omitempty"`
	} `json:"source"`
	DevContainerPath string `json:"devContainerPath,omitempty"`
}

type devcontainer struct {
	Image             string   `json:"image"`
	RemoteUser        string   `json:"remoteUser,omitempty"`
	RunArgs           []string `json:"runArgs,omitempty"`
	Mounts            []string `json:"mounts,omitempty"`
	InitializeCommand string   `json:"initializeCommand,omitempty"`
	PostCreateCommand string   `json:"postCreateCommand,omitempty"`
}

func docker(args ...string) error {
	output, err := exec.Command("docker", args...).CombinedOutput()
	for line := range strings.Lines(string(output)) {
		log(os.Stdout, "info", strings.TrimSpace(line))
	}
	return err
}

func (w workspace) container() string { return "standin-" + w.UID }
func (w workspace) dir() string       { return "/workspaces/" + w.ID }

func (w workspace) state() string {
	running, err := exec.Command("docker", "container", "inspect", "--format={{.State.Running}}", w.container()).Output()
	switch {
	case err != nil:
		return "NotFound"
	case string(running) == "true\n":
		return "Running"
	}
	return "Stopped"
}

func list() error {
	all := []workspace{}
	files, err := filepath.Glob(recordPath("*", "workspace.json"))
	for _, file := range files {
		if w, err := load[workspace](file); err == nil {
			all = append(all, w)
		}
	}
	return errors.Join(err, emit(all))
}

func up(call invocation) error {
	id := cmp.Or(call.flag("id"), filepath.Base(call.word(1)))
	w, err := load[workspace](recordPath(id, "workspace.json"))
	if err != nil {
		name := cmp.Or(call.flag("provider"), "docker")
		if _, ok := providers()[name]; !ok {
			return fmt.Errorf("prepare workspace client: couldn't find default provider %s", name)
		}
		w = workspace{ID: id, UID: "default-" + strings.ToLower(rand.Text()), Context: "default", DevContainerPath: call.flag("devcontainer-path")}
		w.Provider.Name, w.Source.LocalFolder = name, call.word(1)
		// A workspace gets its own copy of this option, and shares most others with its provider.
		if namespace, ok := providers()[name].State.Options["KUBERNETES_NAMESPACE"]; ok {
			w.Provider.Options = map[string]option{"KUBERNETES_NAMESPACE": namespace}
		}
	}
	w.Provider.Options = withOptions(w.Provider.Options, call.flags["provider-option"])
	if err := save(recordPath(id, "workspace.json"), w); err != nil {
		return err
	}
	log(os.Stdout, "info", wording("Creating devcontainer...", "creating devcontainer"))
	path := filepath.Join(w.Source.LocalFolder, cmp.Or(w.DevContainerPath, ".devcontainer.json"))
	config, err := load[devcontainer](path)
	if errors.Is(err, os.ErrNotExist) {
		config.Image = call.flag("fallback-image")
		err = save(path, config)
	}
	if err == nil && config.InitializeCommand != "" {
		hook := exec.Command("sh", "-c", config.InitializeCommand)
		hook.Dir = w.Source.LocalFolder
		err = hook.Run()
	}
	if err != nil {
		return err
	}
	if w.Provider.Name == "kubernetes" {
		return upOnCluster(w, config)
	}
	if w.state() != "NotFound" {
		return docker("start", w.container())
	}
	return create(w, config)
}

func create(w workspace, config devcontainer) error {
	run := append([]string{
		"run", "--detach", "--init", "--pull=never", "--name=" + w.container(),
		"--label=dev.containers.id=" + w.UID, "--volume=" + w.Source.LocalFolder + ":" + w.dir(),
	}, config.RunArgs...)
	if err := docker(append(run, config.Image, "sleep", "3600")...); err != nil {
		return err
	}
	return setUp(w, config)
}

// setUp prepares a container that has just been made.
func setUp(w workspace, config devcontainer) error {
	user := cmp.Or(config.RemoteUser, "root")
	if err := docker("exec", w.container(), "chown", "-R", user, w.dir()); err != nil {
		return err
	}
	if hook := config.PostCreateCommand; hook != "" {
		log(os.Stdout, "info", "Run command : "+hook+"...")
		if err := docker("exec", "--user="+user, "--workdir="+w.dir(), w.container(), "sh", "-c", hook); err != nil {
			log(os.Stdout, "info", fmt.Sprintf("lifecycle hooks: failed to run: %s, error: %v", hook, err))
			return errors.New("run agent command: Process exited with status 1")
		}
	}
	return save(recordPath(w.ID, "workspace_result.json"), map[string]map[string]string{
		"MergedConfig":        {"remoteUser": config.RemoteUser},
		"SubstitutionContext": {"ContainerWorkspaceFolder": w.dir()},
	})
}

func ssh(w workspace, call invocation) error {
	if w.state() != "Running" {
		if err := exec.Command("docker", "start", w.container()).Run(); err != nil {
			return err
		}
	}
	return session(w, call)
}

func session(w workspace, call invocation) error {
	session := exec.Command("docker", "exec", "--interactive", "--user="+cmp.Or(call.flag("user"), "root"),
		"--workdir="+w.dir(), w.container(), "sh", "-c", call.flag("command"))
	session.Stdin, session.Stdout = os.Stdin, os.Stdout
	stderr, err := session.StderrPipe()
	if err := errors.Join(err, session.Start()); err != nil {
		return err
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		log(os.Stderr, "info", lines.Text())
	}
	if session.Wait() != nil {
		return fmt.Errorf("tunnel to container: run in container: ssh session: Process exited with status %d", session.ProcessState.ExitCode())
	}
	return nil
}
