package store

import "hash/crc32"

// shard is one stream of the log and one of the index. It holds the partitions whose number, modulo the number of shards, is its own.
type shard struct {
	number     int
	log, packs stream
}

// Partitions returns how many partitions the threads are shared between.
func (s *Store) Partitions() int { return len(s.journals) }

// PartitionOf returns a thread's partition. The hash is part of the stored format.
func (s *Store) PartitionOf(thread string) int {
	if len(s.journals) == 1 {
		return 0
	}
	return int(crc32.ChecksumIEEE([]byte(thread))) % len(s.journals)
}

func (s *Store) shardFor(partition int) *shard { return s.shards[partition%len(s.shards)] }

func (s *Store) shardOf(thread string) *shard { return s.shardFor(s.PartitionOf(thread)) }

// StreamsOf names the streams that a partition's owner should lead. A shard goes with its first partition.
func (s *Store) StreamsOf(partition int) []string {
	names := []string{s.journals[partition].name}
	if partition < len(s.shards) {
		names = append(names, s.shards[partition].log.name, s.shards[partition].packs.name)
	}
	return names
}
