/* Lists of JSON objects as aligned columns. */
#pragma once

#include "common/message.h"

/* Makes the text of a cell from ROW, for the table to escape and free. NULL shows as "-". */
typedef char *Cell(json_object *row, const char *member);

/* A list of columns ends in a zeroed entry. */
typedef struct {
    const char *title;
    const char *member;
    Cell *cell;
} Column;

Cell cell_text;
Cell cell_short_id;
Cell cell_bytes;
Cell cell_megabytes;
Cell cell_time_since;
Cell cell_time_until;

void table_print(const Column *columns, json_object *rows);

/* The length of LIST, and 0 if it is NULL or no array. */
size_t list_length(json_object *list);
