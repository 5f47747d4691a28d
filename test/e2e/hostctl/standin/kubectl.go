package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// kubectl does what hostctl and the tests ask of the real one.
func kubectl(call invocation) error {
	if call.word(0) == "config" {
		config, err := loadKubeconfig(call.flag("kubeconfig"))
		fmt.Println(config.Current)
		return err
	}
	n, err := logIn(call.flag("kubeconfig"), call.flag("context"), call.flag("namespace"))
	if err != nil {
		fmt.Fprintln(os.Stderr, `E0102 15:04:05.000000       1 memcache.go:265] "Unhandled Error" err="couldn't get current server API group list"`)
		return err
	}
	switch name := path.Base(call.word(1)); {
	case call.word(0) == "get":
		return get(n, call.words[1:])
	case call.word(0) == "delete":
		return n.deletePod(name)
	case call.word(0) == "logs":
		logs := exec.Command("docker", "logs", "--follow="+call.flag("follow"), containerOf(name))
		logs.Stdout, logs.Stderr = os.Stdout, os.Stdout
		return logs.Run()
	case call.word(0) == "create" && name == "namespace":
		return os.Mkdir(filepath.Join(string(n), call.word(2)), 0o700)
	case call.word(0) == "apply":
		return apply(n, call.flag("filename"))
	case call.word(0) == "create" && name == "rolebinding":
		return save(n.path("rolebinding", call.flag("user")), call.flag("role"))
	case call.word(0) == "create" && name == "quota":
		return save(n.path("quota", "memory"), strings.TrimPrefix(call.flag("hard"), "limits.memory="))
	case call.word(0) == "create" && path.Base(call.flag("raw")) == "eviction":
		return n.deletePod(path.Base(path.Dir(call.flag("raw"))))
	}
	return errors.New("unknown command")
}

// apply records the kind and name of each manifest in a folder.
func apply(n namespace, folder string) error {
	files, err := os.ReadDir(folder)
	if _, statErr := os.Stat(string(n)); err != nil || statErr != nil {
		return errors.Join(err, statErr)
	}
	for _, file := range files {
		var manifest struct {
			Kind     string
			Metadata struct{ Name string }
		}
		text, err := os.ReadFile(filepath.Join(folder, file.Name()))
		if err := errors.Join(err, yaml.Unmarshal(text, &manifest)); err != nil {
			return err
		}
		if err := save(n.path(strings.ToLower(manifest.Kind), manifest.Metadata.Name), manifest); err != nil {
			return err
		}
	}
	return nil
}

// get prints the objects that are named as KIND/NAME, or nothing if there are none.
func get(n namespace, names []string) error {
	var list struct {
		Items []object `json:"items"`
	}
	for _, named := range names {
		kind, name, _ := strings.Cut(named, "/")
		found, err := load[object](n.path(kind, name))
		if kind == "pod" {
			found, _, err = n.pod(name)
		}
		if err == nil {
			list.Items = append(list.Items, found)
		}
	}
	if len(list.Items) == 0 {
		return nil
	}
	return emit(list)
}
