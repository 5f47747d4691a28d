package main

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
	"go.yaml.in/yaml/v3"
)

// nodeMemory is the most that a pod can request.
const nodeMemory = 64 * units.GiB

func (w workspace) pod() string { return "devpod-" + w.UID }

// option returns the workspace's own value of an option, or else its provider's.
func (w workspace) option(name string) string {
	return cmp.Or(w.Provider.Options[name].Value, providers()[w.Provider.Name].State.Options[name].Value)
}

func (w workspace) namespace() (namespace, error) {
	return logIn(w.option("KUBERNETES_CONFIG"), w.option("KUBERNETES_CONTEXT"), w.option("KUBERNETES_NAMESPACE"))
}

// onCluster does a subcommand as the Kubernetes provider does.
func onCluster(w workspace, call invocation) error {
	n, err := w.namespace()
	if _, force := call.flags["force"]; err != nil && force {
		return os.RemoveAll(recordPath(w.ID, ""))
	} else if err != nil {
		return err
	}
	_, running, absent := n.pod(w.pod())
	switch call.word(0) {
	case "status":
		return emit(map[string]string{"state": map[bool]string{true: "Running", false: "Stopped"}[running]})
	case "stop":
		if !running {
			return errors.New("cannot stop workspace because it is 'Stopped'")
		}
		return n.deletePod(w.pod())
	case "delete":
		return errors.Join(n.deletePod(w.pod()), n.deleteClaim(w.pod()), os.RemoveAll(recordPath(w.ID, "")))
	case "ssh":
		if !running && absent == nil {
			time.Sleep(5 * time.Minute)
			return errors.New("timeout waiting for instance connection")
		} else if !running {
			if err := up(invocation{words: []string{"up", w.ID}}); err != nil {
				return err
			}
		}
		return session(w, call)
	}
	return errors.New("unknown command")
}

// upOnCluster makes the claim and the pod. It leaves a pod whose options are unchanged, even one that has ended.
func upOnCluster(w workspace, config devcontainer) error {
	n, err := w.namespace()
	if err != nil {
		return err
	}
	_, err = load[object](n.path("persistentvolumeclaim", w.pod()))
	isFirst := err != nil
	if isFirst {
		claim := object{Kind: "PersistentVolumeClaim", Spec: spec{StorageClassName: w.option("STORAGE_CLASS")}}
		if err := save(n.path("persistentvolumeclaim", w.pod()), claim); err != nil {
			return err
		}
	}
	pod, err := newPod(w, isFirst && len(config.Mounts) > 0)
	if err != nil {
		return err
	}
	if old, running, err := n.pod(w.pod()); err == nil && old.Options == pod.Options && !running {
		return errors.New("inject agent: cannot exec into a container in a completed pod; current phase is Failed")
	} else if err == nil && old.Options == pod.Options {
		return nil
	} else if err := n.deletePod(w.pod()); err != nil {
		return err
	}
	if err := schedule(n, pod, config.Image); err != nil {
		return err
	}
	if err := runPod(n, w, pod, config.Image); err != nil {
		return err
	}
	return setUp(w, config)
}

// newPod makes a pod's manifest. Only one that fills the volumes of devcontainer.json has an init container.
func newPod(w workspace, fillsVolumes bool) (object, error) {
	template := cmp.Or(w.option("POD_MANIFEST_TEMPLATE"), "spec: {restartPolicy: Never, containers: [{name: devpod}]}")
	var manifest struct{ Spec spec }
	if err := yaml.Unmarshal([]byte(template), &manifest); err != nil {
		return object{}, err
	}
	pod := object{Kind: "Pod", Spec: manifest.Spec, Options: template + w.option("RESOURCES")}
	pod.Metadata.Name, pod.Metadata.UID = w.pod(), rand.Text()
	if !fillsVolumes {
		pod.Spec.InitContainers = nil
	} else if len(pod.Spec.InitContainers) == 0 {
		pod.Spec.InitContainers = []container{{Name: "devpod-init"}}
	}
	resources := &pod.Spec.Containers[0].Resources
	fields := map[string]*string{
		"requests.memory": &resources.Requests.Memory, "requests.cpu": &resources.Requests.CPU,
		"limits.memory": &resources.Limits.Memory, "limits.cpu": &resources.Limits.CPU,
	}
	for item := range strings.SplitSeq(w.option("RESOURCES"), ",") {
		if name, quantity, _ := strings.Cut(item, "="); fields[name] != nil {
			*fields[name] = canonical(quantity)
		}
	}
	return pod, nil
}

// canonical writes a quantity in the largest unit that loses nothing, as the API server does.
func canonical(quantity string) string {
	if whole, ok := strings.CutSuffix(quantity, "000m"); ok {
		return whole
	}
	if !strings.HasSuffix(quantity, "i") {
		return quantity
	}
	size, unit := bytesIn(quantity)/1024, 0
	for ; size%1024 == 0 && unit < len("KMG"); unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%d%ci", size, "KMGT"[unit])
}

func bytesIn(quantity string) int64 {
	size, _ := units.RAMInBytes(strings.Replace(quantity, "i", "iB", 1)) // No limit counts as 0.
	return max(size, 0)
}

// schedule returns nil if the pod can run. Like DevPod, it waits ten minutes for one that finds no node.
func schedule(n namespace, pod object, image string) error {
	name, resources := pod.Metadata.Name, pod.Spec.Containers[0].Resources
	if refusal := checkQuota(n, pod); refusal != "" {
		log(os.Stdout, "info", fmt.Sprintf("create pod: pods %q is forbidden: %s", name, refusal))
		return errors.New("run agent command: Process exited with status 1")
	}
	switch {
	case bytesIn(resources.Requests.Memory) > nodeMemory:
		pod.Status = json.RawMessage(unschedulableStatus)
	case exec.Command("docker", "image", "inspect", image).Run() != nil:
		pod.Status = json.RawMessage(unpullableStatus)
	default:
		return nil
	}
	err := save(n.path("pod", name), pod)
	time.Sleep(10 * time.Minute)
	return errors.Join(err, errors.New("context deadline exceeded"))
}

// checkQuota returns the reason for which the namespace's quota refuses a pod, or "".
func checkQuota(n namespace, pod object) string {
	quota, err := load[string](n.path("quota", "memory"))
	if err != nil {
		return ""
	}
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if limit := c.Resources.Limits.Memory; limit == "" {
			return "failed quota: memory: must specify limits.memory for: " + c.Name
		} else if bytesIn(limit) > bytesIn(quota) {
			return fmt.Sprintf("exceeded quota: memory, requested: limits.memory=%s, used: limits.memory=0, limited: limits.memory=%s", limit, quota)
		}
	}
	return ""
}

// runPod starts the pod's container, and uploads the project if its part of the claim is empty.
func runPod(n namespace, w workspace, pod object, image string) error {
	own := pod.Spec.Containers[0]
	run := []string{"run", "--detach", "--pull=never", "--network=none", "--user=0", "--name=" + w.container(), "--volume=" + w.container() + ":" + w.dir()}
	if memory := strconv.FormatInt(bytesIn(own.Resources.Limits.Memory), 10); memory != "0" {
		run = append(run, "--memory="+memory, "--memory-swap="+memory)
	}
	if cpus := own.Resources.Limits.CPU; cpus != "" {
		run = append(run, "--cpus="+strings.Replace(cpus, "m", "e-3", 1))
	}
	for _, mount := range own.VolumeMounts {
		source := w.container() + "-" + mount.SubPath
		if mount.Name != "devpod" {
			source = n.path("empty", pod.Metadata.UID)
			if err := errors.Join(os.MkdirAll(source, 0o777), os.Chmod(source, 0o777)); err != nil {
				return err
			}
		}
		run = append(run, "--volume="+source+":"+mount.MountPath)
	}
	if err := docker(append(run, image, "sh", "-c", "echo Container started; sleep 3600 & wait")...); err != nil {
		return err
	}
	pod.Status = json.RawMessage(runningStatus)
	if err := save(n.path("pod", w.pod()), pod); err != nil {
		return err
	}
	if files, err := exec.Command("docker", "exec", w.container(), "ls", "-A", w.dir()).Output(); err != nil || len(files) > 0 {
		return err
	}
	return docker("cp", w.Source.LocalFolder+"/.", w.container()+":"+w.dir())
}
