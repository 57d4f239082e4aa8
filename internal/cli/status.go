package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

type statusCmd struct{}

func (*statusCmd) Run(ctx context.Context, a *app) error {
	s, err := a.connect(ctx)
	if err != nil {
		return err
	}
	status, err := s.Status(ctx)
	if err != nil {
		return err
	}
	if s.temporary.Load() {
		a.log.note("No node is running on %s. This is the node of a command.", s.config.Data)
	}
	if a.JSON {
		printJSON(a.out, status)
		return nil
	}

	nodes := newTable(a.out, "NODE", "BINARY", "ACTIVE", "SUPERVISOR", "CONFIG", "CONSOLE")
	for _, node := range status.Nodes {
		nodes.add(cells(node.Name, node.Binary, strconv.Itoa(node.Active), yes(node.Supervisor), node.Config, node.Console)...)
	}
	for _, name := range status.Missing {
		nodes.add(cells(name, "(missing)", "-", "-", "-", "")...)
	}
	nodes.flush()
	for _, node := range status.Nodes {
		if node.Draining {
			a.out.printf("The node %s is draining: it stops once its actions in flight have finished.", node.Name)
		}
	}
	if len(status.ConfigDiffers) > 0 {
		a.out.printf("The nodes' configurations differ in: %s. Give them the same file, and run `skein reload`.", strings.Join(status.ConfigDiffers, ", "))
	}
	a.out.line()

	partitions := newTable(a.out, "PARTITION", "OWNER", "LAG")
	for _, partition := range status.Partitions {
		partitions.add(cells(strconv.Itoa(partition.Partition), cmp.Or(partition.Owner, "(moving)"), strconv.Itoa(partition.Lag))...)
	}
	partitions.flush()
	a.out.line()

	streams := newTable(a.out, "STREAM", "LEADER", "REPLICAS", "CURRENT", "BEHIND", "MESSAGES", "SIZE")
	for _, stream := range status.Streams {
		streams.add(cells(stream.Name, cmp.Or(stream.Leader, "-"), strconv.Itoa(stream.Replicas), nameList(stream.Current), nameList(stream.Behind),
			strconv.FormatUint(stream.Messages, 10), humanize.Bytes(stream.Bytes))...)
	}
	streams.flush()
	return nil
}

func nameList(names []string) string { return cmp.Or(strings.Join(names, ","), "-") }

func yes(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}
