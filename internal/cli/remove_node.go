package cli

import (
	"context"
	"errors"
)

type removeNodeCmd struct {
	Name string `arg:"" help:"The node, as skein status names it. It must have stopped."`
}

func (c *removeNodeCmd) Run(ctx context.Context, a *app) error {
	s, err := a.connectToData(ctx)
	if err != nil {
		return err
	}
	if s.temporary.Load() {
		return errors.New("no node is running on " + s.config.Data + "; run this on one of the cluster's other nodes")
	}
	status, err := s.RemoveNode(ctx, c.Name)
	switch {
	case err != nil:
		return err
	case a.JSON:
		printJSON(a.out, status)
	default:
		a.out.printf("Removed %s, and the other nodes have copied its replicas. Take it out of their peers, and delete its data folder.", c.Name)
	}
	return nil
}
