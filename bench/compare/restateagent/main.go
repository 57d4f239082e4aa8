// Restateagent is to Restate what bench/peer is to skein. It serves agent-10 as a workflow. For each id on
// stdin it does a run through one of the ingresses, and prints the id and the answer.
//
// Usage: restateagent OWN_ADDRESS ADMIN_ADDRESS INGRESS_ADDRESS...
package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/server"
)

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}

func main() {
	own, admin, ingresses := os.Args[1], os.Args[2], os.Args[3:]
	var agent Agent
	if agent.steps = inProcess; os.Getenv("WIRE_URL") != "" {
		agent.steps = overTheWire(os.Getenv("WIRE_URL"))
	}
	go func() {
		quiet := slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})
		log.Fatal(server.NewRestate().WithLogger(quiet, true).Bind(restate.Reflect(agent)).Start(context.Background(), own))
	}()
	untilReady(func() (string, error) { return post(admin+"/deployments", `{"uri":"http://`+own+`"}`) })
	run := func(ingress, id string) (string, error) { return post(ingress+"/Agent/"+id+"/Run", `"question"`) }
	for _, ingress := range ingresses {
		untilReady(func() (string, error) { return run(ingress, rand.Text()) })
	}
	for lines, n := bufio.NewScanner(os.Stdin), 0; lines.Scan(); n++ {
		id := lines.Text()
		go func() {
			answer, err := run(ingresses[n%len(ingresses)], id)
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(id, strings.Trim(answer, `"`))
		}()
	}
}

// untilReady repeats a request while the servers start.
func untilReady(request func() (string, error)) {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if _, err := request(); err == nil {
			return
		} else if time.Now().After(deadline) {
			log.Fatal(err)
		}
	}
}

func post(address, body string) (string, error) {
	response, err := httpClient.Post("http://"+address, "application/json", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return "", fmt.Errorf("%s answered %s: %s", address, response.Status, reply)
	}
	return string(reply), err
}
