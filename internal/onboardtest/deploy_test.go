package onboardtest

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"etlctl/internal/clitest"
)

// TestThePodsShareTheTables runs a process for each replica, with the manifest's own arguments and variables.
func TestThePodsShareTheTables(t *testing.T) {
	t.Parallel()
	var set struct {
		Spec struct {
			Replicas int
			Template struct {
				Spec struct {
					Containers []struct {
						Args []string
						Env  []struct{ Name, Value string }
					}
				}
			}
		}
	}
	_, manifest, _ := strings.Cut(read(t, "../../deploy/statefulset.yaml"), "\n---\n")
	must(t, yaml.Unmarshal([]byte(manifest), &set))
	p, container := clitest.NewPair(t, "pg", "mariadb"), set.Spec.Template.Spec.Containers[0]
	const tables = 9
	for i := range tables {
		plain(t, p.Source, fmt.Sprint("t", i), 2)
	}
	var pods []*clitest.CLI
	var processes []*clitest.Process
	for index := range set.Spec.Replicas {
		pod := clitest.New(t)
		pod.Write("etc/etlctl/etlctl.yaml", "source: "+p.Source.URL+"\ntarget: "+p.Target.URL+"\n")
		for _, v := range container.Env {
			if strings.HasPrefix(v.Value, "/") {
				v.Value = pod.Path(v.Value)
			}
			pod = pod.With(v.Name + "=" + strings.ReplaceAll(v.Value, "$(POD_INDEX)", fmt.Sprint(index)))
		}
		pods, processes = append(pods, pod), append(processes, pod.Start(container.Args...))
	}
	p.Target.Await(t, "SELECT count(*) FROM information_schema.tables WHERE table_schema = database() AND table_name LIKE 't_'", fmt.Sprint(tables))
	owned := 0
	for i, process := range processes {
		must(t, process.Signal(syscall.SIGTERM))
		process.Wait().Exits(0)
		owned += len(pods[i].OK("sync").Objects())
		pods[i].OK("status", "--max-lag", "2h")
	}
	if owned != tables {
		t.Errorf("the pods have %d tables between them, want %d", owned, tables)
	}
	for i := range tables {
		p.Same(fmt.Sprint("SELECT id, v FROM t", i))
	}
}
