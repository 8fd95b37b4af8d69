/* Fills a batch with the commands of a home's ready clients. */
#pragma once

#include "server/pipeline/batch.h"

void intake_fill(struct batch *batch);
