package orchestrator

import "github.com/skein/skein/host"

const mostReloads = 3 // of a stale surface, in one iteration

// askModel is the model strategy. It adds the model's reply to the context and
// returns it, or hands it to recovery and returns nil if it cannot be used.
func askModel(r *run, reloads int) *host.Reply {
	loadSurface(r)
	reply := r.host.LLMComplete(host.Request{Messages: r.messages, Actions: r.surface})
	if reply.Error != "" {
		return afterError(r, reply, reloads)
	}
	r.iteration++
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
	// A cut reply's calls go on: the kernel runs none whose arguments are broken.
	if reply.Finish == host.FinishLength && len(reply.Message.Calls) == 0 {
		recoverFromCut(r)
		return nil
	}
	return reply
}
