package protocol

// The limits on what a node takes. Past one, the answer is ErrTooLarge or ErrBusy.
const (
	// MaxMessageBytes is NATS's max_payload. Any one event or thread fits in it
	// even if JSON must escape every byte of its text.
	MaxMessageBytes = 32 << 20
	// MaxGoalBytes bounds a goal's whole message, and a message sent to a thread, without their attachments.
	MaxGoalBytes = 2 << 20
	// MaxAnswerBytes bounds a thread's answer.
	MaxAnswerBytes = 1 << 20
	// MaxCallBytes bounds the new text in one host call, and one reply of a model.
	MaxCallBytes = 5 << 20
	// MaxSchemaBytes bounds an output schema.
	MaxSchemaBytes = 256 << 10
	// MaxDepth bounds the nesting of JSON in requests and in calls' arguments.
	MaxDepth = 100
	// MaxLabels and MaxLabelBytes bound a goal's labels, and each key and value.
	MaxLabels     = 64
	MaxLabelBytes = 1024
	// MaxPatterns bounds a goal's actions, and its leases.
	MaxPatterns = 1024
	// MaxCheckpointBytes bounds a checkpoint, unless the configuration sets less.
	MaxCheckpointBytes = 256 << 10
	// MaxShownBytes is how much of an action's output the model gets at once.
	MaxShownBytes = 100_000
	// MaxOutputBytes is how much of an action's output is kept.
	MaxOutputBytes = 64 << 20
	// MaxCalls bounds the calls of one batch, and of one code step.
	MaxCalls = 1000
	// MaxIdleCalls and MaxIdleBytes bound the host calls between two turns of the model, and their text.
	MaxIdleCalls = 2000
	MaxIdleBytes = 32 << 20
	// MaxChildren bounds the threads that one thread spawns on one budget, and MaxSpawnDepth how deep a tree grows.
	MaxChildren   = 64
	MaxSpawnDepth = 3
	// MaxEvents bounds the events of one thread.
	MaxEvents = 500_000
	// MaxPage bounds the threads or approvals in one reply.
	MaxPage = 1000
)
