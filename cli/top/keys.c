#include "cli/top/top.h"

#define ESCAPE 0x1b
#define DELETE 0x7f

static struct top_line line_at(const struct top *top, size_t line)
{
	return line < top->lines.count ? top->lines.items[line] :
					 (struct top_line){ .function = KSYM_UNKNOWN };
}

static void move_cursor(struct top *top, bool down, size_t distance)
{
	struct top_cursor *cursor = &top->cursors[top->page];
	const size_t last = ksym_max(top->lines.count, 1) - 1;

	cursor->line = ksym_min(cursor->line, last);
	if (down)
		cursor->line += ksym_min(distance, last - cursor->line);
	else
		cursor->line -= ksym_min(distance, cursor->line);
	if (top->page == TOP_FUNCTIONS)
		top->followed =
			down || cursor->line ? line_at(top, cursor->line).function : KSYM_UNKNOWN;
}

/* To the hottest instruction that ranks below the line `from`, or else to the hottest of all. */
static void go_to_hot_spot(struct top *top, size_t from)
{
	const double ceiling = line_at(top, from).percent;
	size_t hottest = 0, next = SIZE_MAX;

	for (size_t i = 0; i < top->lines.count; i++) {
		const double heat = line_at(top, i).percent;

		if (heat > line_at(top, hottest).percent)
			hottest = i;
		if (heat > line_at(top, next).percent &&
		    (i > from ? heat <= ceiling : heat < ceiling))
			next = i;
	}

	const size_t line = next == SIZE_MAX ? hottest : next;

	top->cursors[top->page] =
		(struct top_cursor){ line, line - ksym_min(line, top->height / 2) };
}

static void turn_to(struct top *top, enum top_page page)
{
	top->page = page;
	top_build(top);
}

/* After the filter changed, the old place means nothing. */
static void start_over(struct top *top, enum top_page page)
{
	top->cursors[page] = (struct top_cursor){ 0 };
	top->followed = KSYM_UNKNOWN;
	turn_to(top, page);
}

/* Opens the callers or the annotation of what the cursor is on. */
static void look_into(struct top *top, enum top_page page)
{
	const uint32_t function = top->page == TOP_ANNOTATION ?
					  top->function :
					  line_at(top, top->cursors[top->page].line).function;

	if (function == KSYM_UNKNOWN || top->page == page)
		return;
	if (top->page == TOP_MODULES) {
		snprintf(top->filter, sizeof(top->filter), "[%s]", top_module_name(top, function));
		start_over(top, TOP_FUNCTIONS);
		return;
	}
	if (page == TOP_ANNOTATION && !top->profile->functions.items[function].name)
		return;
	if (function != top->function) {
		ksym_annotation_release(&top->annotation);
		top->annotation = (struct ksym_annotation){ 0 };
	}
	top->function = function;
	top->cursors[page] = (struct top_cursor){ 0 };
	turn_to(top, page);
	if (page == TOP_ANNOTATION)
		go_to_hot_spot(top, SIZE_MAX);
}

static void clear_filter(struct top *top, enum top_page page)
{
	top->filter[0] = '\0';
	start_over(top, page);
}

static void go_back(struct top *top)
{
	if (top->page == TOP_FUNCTIONS)
		clear_filter(top, TOP_FUNCTIONS);
	else
		turn_to(top, top->page == TOP_HELP ? top->before_help : TOP_FUNCTIONS);
}

static void edit_filter(struct top *top, int key)
{
	char *filter = top->filter;
	const size_t length = strlen(filter);

	top->editing_filter = key != '\n' && key != KEY_ENTER && key != ESCAPE;
	if (key == ESCAPE)
		filter[0] = '\0';
	else if ((key == KEY_BACKSPACE || key == '\b' || key == DELETE) && length)
		filter[length - 1] = '\0';
	else if (key >= ' ' && key <= '~')
		snprintf(filter + length, sizeof(top->filter) - length, "%c", key);
	start_over(top, top->page);
}

void top_press(struct top *top, int key)
{
	const bool is_help = key == '?' || key == 'h';

	if (top->editing_filter) {
		edit_filter(top, key);
	} else if (key == KEY_UP || key == 'k' || key == KEY_DOWN || key == 'j') {
		move_cursor(top, key == KEY_DOWN || key == 'j', 1);
	} else if (key == KEY_PPAGE || key == KEY_NPAGE) {
		move_cursor(top, key == KEY_NPAGE, top->height);
	} else if (key == KEY_HOME || key == KEY_END) {
		move_cursor(top, key == KEY_END, SIZE_MAX);
	} else if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT || key == 'a') {
		look_into(top, TOP_ANNOTATION);
	} else if (key == 'c') {
		look_into(top, TOP_CALLERS);
	} else if (key == ESCAPE || key == KEY_LEFT || (is_help && top->page == TOP_HELP)) {
		go_back(top);
	} else if (is_help) {
		top->before_help = top->page;
		turn_to(top, TOP_HELP);
	} else if (key == 'n' && top->page == TOP_ANNOTATION) {
		go_to_hot_spot(top, top->cursors[top->page].line);
	} else if (key == 'm') {
		clear_filter(top, top->page == TOP_MODULES ? TOP_FUNCTIONS : TOP_MODULES);
	} else if (key == '/') {
		top->editing_filter = true;
		clear_filter(top, top->page == TOP_MODULES ? TOP_MODULES : TOP_FUNCTIONS);
	} else if (key == 'e' || key == '\t') {
		top->event = (top->event + 1) % (uint32_t)top->profile->feed->events.count;
		top_build(top);
	} else if (key == 'z') {
		top->zero = !top->zero;
	} else if (key == 'p' || key == ' ') {
		top->paused = !top->paused;
	} else if (key == 'q') {
		top->quit = true;
	}
}
