/* The entries of a stream in an RDB; write_stream.h has the layout. */
#pragma once

#include "storage/rdb/read.h"
#include "storage/types/stream/stream.h"

bool rdb_read_whole_id(struct slice *input, struct stream_id *id);

/* Adds the next node as one block. stream->last_id is kept at the last entry that is not deleted. */
bool rdb_read_stream_node(struct rdb_reader *reader, struct stream *stream);
