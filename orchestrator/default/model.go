package orchestrator

import "github.com/skein/skein/host"

const mostReloads = 3 // of actions that changed meanwhile, in one iteration

// askModel adds the model's reply to the context and returns it. If the reply
// cannot be used, it starts recovery and returns nil.
func askModel(r *run, reloads int) *host.Reply {
	actions := loadActions(r)
	reply := r.host.LLMComplete(host.Request{Messages: r.messages, Actions: actions})
	if reply.Error != "" {
		return afterError(r, reply, reloads)
	}
	r.correcting = false
	r.messages = append(r.messages, reply.Message)
	if reply.InputTokens > 0 {
		r.tokens = reply.InputTokens + reply.OutputTokens
	}
	if reply.Finish != host.FinishDone {
		return afterEarlyFinish(r, &reply)
	}
	return &reply
}

func afterError(r *run, reply host.Reply, reloads int) *host.Reply {
	if reply.Error == host.ModelStaleSurface && reloads < mostReloads {
		return askModel(r, reloads+1)
	}
	recoverFromError(r, reply)
	return nil
}

func afterEarlyFinish(r *run, reply *host.Reply) *host.Reply {
	if reply.Finish == host.FinishRefusal {
		recoverFromRefusal(r, reply.Message.Text)
		return nil
	}
	// The calls of a truncated reply are still made: the kernel refuses any whose arguments are incomplete.
	if reply.Finish == host.FinishLength && len(reply.Message.Calls) == 0 {
		recoverFromCut(r)
		return nil
	}
	return reply
}
