/*
 * Each frame is an <svg> of its own, placed in percentages: it clips its label, and the graph
 * fills any window, both without the script. Names reach the script only as text nodes.
 */

#include <inttypes.h>
#include <math.h>

#include "base/printable.h"
#include "profile/private.h"

#define ROW_HEIGHT 17
#define TOP 78
#define BOTTOM 34
#define LEGEND_LIMIT 10

/* A tenth of a pixel on a wide screen. */
#define NARROWEST_PERCENT 0.005

static const char style_sheet[] =
	"text, input { font: 12px Verdana, 'DejaVu Sans', sans-serif; fill: #1a1a1a }\n"
	"#frames svg, #reset { cursor: pointer }\n"
	"#frames text { pointer-events: none }\n"
	"#frames rect { stroke: #fff; stroke-width: .6 }\n"
	"#frames svg:hover rect { stroke: #000; stroke-width: 2 }\n"
	"#frames .narrow text { display: none }\n"
	"#frames .outer { opacity: .5 }\n"
	"#frames .match rect { fill: #f04cf0 }\n"
	"#heading { font-size: 16px; font-weight: bold }\n"
	"#reset { fill: #0645ad; text-decoration: underline }\n"
	"input { box-sizing: border-box; width: 100% }\n";

static const char script[] =
	"'use strict';\n"
	"const byId = id => document.getElementById(id);\n"
	"const frames = Array.from(byId('frames').children, element => {\n"
	"  const start = parseFloat(element.getAttribute('x'));\n"
	"  const width = parseFloat(element.getAttribute('width'));\n"
	"  const tip = element.firstChild;\n"
	"  return { element, tip, start, width, y: +element.getAttribute('y') };\n"
	"});\n"
	"const holds = (outer, inner) =>\n"
	"  Math.abs(inner.start + inner.width / 2 - outer.start - outer.width / 2) < outer.width / 2;\n"
	"function zoom(top) {\n"
	"  for (const frame of frames) {\n"
	"    const outer = frame.y > top.y, scale = 100 / top.width;\n"
	"    const shown = outer ? holds(frame, top) : holds(top, frame);\n"
	"    frame.element.style.display = shown ? '' : 'none';\n"
	"    if (!shown) continue;\n"
	"    frame.element.classList.toggle('outer', outer);\n"
	"    frame.element.classList.toggle('narrow', !outer && frame.width * scale * innerWidth < 2600);\n"
	"    frame.element.setAttribute('x', (outer ? 0 : (frame.start - top.start) * scale) + '%');\n"
	"    frame.element.setAttribute('width', (outer ? 100 : frame.width * scale) + '%');\n"
	"  }\n"
	"  byId('reset').style.display = top === frames[0] ? 'none' : '';\n"
	"}\n"
	"function search(text) {\n"
	"  let matches = name => name.includes(text), share = 0, counted = null;\n"
	"  try {\n"
	"    const pattern = new RegExp(text, 'i');\n"
	"    matches = name => name.includes(text) || pattern.test(name);\n"
	"  } catch { /* Not a pattern, so plain text. */ }\n"
	"  for (const frame of frames.slice(1)) {\n"
	"    const match = text !== '' && matches(frame.tip.textContent.split('\\n')[0]);\n"
	"    frame.element.classList.toggle('match', match);\n"
	"    if (match && !(counted && holds(counted, frame))) share += (counted = frame).width;\n"
	"  }\n"
	"  byId('matched').textContent = text ? `Matched: ${share.toFixed(2)}%` : '';\n"
	"}\n"
	"for (const frame of frames) {\n"
	"  frame.element.onclick = () => zoom(frame);\n"
	"  frame.element.onmouseenter = () => byId('details').textContent = frame.tip.textContent;\n"
	"  frame.element.onmouseleave = () => byId('details').textContent = '';\n"
	"}\n"
	"zoom(frames[0]);\n"
	"byId('reset').onclick = () => zoom(frames[0]);\n"
	"byId('search').oninput = event => search(event.target.value);\n"
	"addEventListener('keydown', event => {\n"
	"  const finds = event.key === '/' || (event.key === 'f' && (event.ctrlKey || event.metaKey));\n"
	"  if (event.key === 'Escape') {\n"
	"    search(byId('search').value = '');\n"
	"    zoom(frames[0]);\n"
	"  } else if (finds && event.target !== byId('search')) {\n"
	"    event.preventDefault();\n"
	"    byId('search').focus();\n"
	"  }\n"
	"});\n";

struct flame {
	FILE *out;
	const struct ksym_view *view;
	struct ksym_stacks stacks;
	struct ksym_rows modules; /* heaviest first */
	double largest_change; /* of any frame, in percentage points */
	size_t height; /* in frames, without the root */
};

static const char *module_of(const struct flame *flame, uint32_t function)
{
	return ksym_function_module(flame->view->profile, function);
}

static void write_xml(FILE *out, struct ksym_bytes text)
{
	while (text.size) {
		size_t length = ksym_printable_length(text);

		/* XML has no U+FFFE or U+FFFF. */
		if (length == 3 && ksym_bytes_start_with(text, KSYM_LITERAL("\xef\xbf")) &&
		    text.data[2] >= 0xbe)
			length = 0;
		if (!length)
			fprintf(out, "\\x%02x", text.data[0]);
		else if (strchr("<>&", text.data[0]))
			fprintf(out, "&#%d;", text.data[0]);
		else
			fwrite_unlocked(text.data, 1, length, out);
		text = ksym_bytes_from(text, length ?: 1);
	}
}

/* The core kernel is the flame's orange; each module gets a hue far from those before it. */
static void write_fill(const struct flame *flame, uint32_t function, unsigned int shade)
{
	static const unsigned int hues[] = { 205, 120, 265, 55, 170, 340, 85, 230, 145, 0, 190 };
	const struct ksym_profile *profile = flame->view->profile;
	const struct ksym_object *object = ksym_function_answer(profile, function)->object;
	size_t rank = 0;

	if (!object || ksym_object_kind(object) == KSYM_CORE) {
		fprintf(flame->out, " fill=\"hsl(%u,%d%%,%u%%)\"", 24 + shade, object ? 95 : 0,
			64 + shade);
		return;
	}
	for (size_t i = 0; i < flame->modules.count; i++) {
		const uint32_t other = flame->modules.items[i].frame.function;

		if (module_of(flame, other) == module_of(flame, function))
			break;
		rank += ksym_function_answer(profile, other)->object !=
			ksym_kernel_core(profile->kernel);
	}
	fprintf(flame->out, " fill=\"hsl(%u,65%%,%u%%)\"", hues[rank % KSYM_COUNT(hues)],
		66 + shade);
}

static double percent_on(const struct flame *flame, uint32_t at, enum ksym_side side)
{
	return ksym_percent(flame->stacks.sides[at].total[side],
			    flame->stacks.sides[0].total[side]);
}

static double change_of(const struct flame *flame, uint32_t at)
{
	return percent_on(flame, at, KSYM_AFTER) - percent_on(flame, at, KSYM_BEFORE);
}

/* `strength` runs from -1, the deepest blue, through grey to 1, the deepest red. */
static void write_change_fill(FILE *out, double strength)
{
	fprintf(out, " fill=\"hsl(%d,%d%%,%.0f%%)\"", strength < 0 ? 215 : 0,
		fabs(strength) < 0.01 ? 0 : 90, 92 - 28 * fabs(strength));
}

static void write_change_legend(const struct flame *flame)
{
	fputs("<text id=\"legend\" x=\"1%\" y=\"56\"><tspan", flame->out);
	write_change_fill(flame->out, 1);
	fputs(">&#9608;&#9608;</tspan> a larger share than before <tspan dx=\"16\"", flame->out);
	write_change_fill(flame->out, -1);
	fputs(">&#9608;&#9608;</tspan> a smaller share"
	      "<tspan dx=\"16\">A frame's width is the mean of its two shares.</tspan></text>\n",
	      flame->out);
}

static void write_amount(const struct flame *flame, struct ksym_weight weight)
{
	if (flame->view->profile->feed->sleeps)
		fprintf(flame->out, "%.3f ms", ksym_milliseconds(weight));
	else
		fprintf(flame->out, "%.0f samples", weight.samples);
}

/* A frame's weight, or its two weights. */
static void write_numbers(const struct flame *flame, uint32_t at)
{
	const struct ksym_node *nodes = flame->stacks.tree.items;
	const struct ksym_sides *sides = flame->stacks.sides;

	if (!sides) {
		write_amount(flame, nodes[at].total);
		return;
	}
	for (enum ksym_side side = KSYM_BEFORE; side <= KSYM_AFTER; side++) {
		write_amount(flame, sides[at].total[side]);
		if (at)
			fprintf(flame->out, " (%.2f%%)", percent_on(flame, at, side));
		fputs(side == KSYM_BEFORE ? " before, " : " after", flame->out);
	}
}

static void write_doubts(FILE *out, const char *label, const struct ksym_profile *profile)
{
	if (!profile || !profile->doubts.count)
		return;
	fputs(label, out);
	write_xml(out, ksym_bytes_of(ksym_describe_doubts(profile).text));
}

static void write_gaps(const struct flame *flame, const char *side,
		       const struct ksym_profile *profile, uint32_t event)
{
	const double unresolved =
		ksym_profile_unresolved(profile, event, flame->view->no_idle).samples;

	if (unresolved > 0)
		fprintf(flame->out, "; %.0f unresolved%s", unresolved, side);
	if (profile->feed->lost)
		fprintf(flame->out, "; %" PRIu64 " lost%s", profile->feed->lost, side);
	if (profile->feed->throttles)
		fprintf(flame->out, "; throttled%s", side);
}

static void write_legend(const struct flame *flame)
{
	fputs("<text id=\"legend\" x=\"1%\" y=\"56\">", flame->out);
	for (size_t i = 0; i < ksym_min(flame->modules.count, LEGEND_LIMIT); i++) {
		const uint32_t function = flame->modules.items[i].frame.function;

		fprintf(flame->out, "<tspan dx=\"%d\"", i ? 16 : 0);
		write_fill(flame, function, 0);
		fputs(">&#9608;&#9608;</tspan> ", flame->out);
		write_xml(flame->out, ksym_bytes_of(module_of(flame, function) ?: "unknown"));
	}
	fputs("</text>\n", flame->out);
}

static void write_page_top(const struct flame *flame)
{
	const struct ksym_view *view = flame->view;
	const size_t height = TOP + (flame->height + 1) * ROW_HEIGHT + BOTTOM;

	fprintf(flame->out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n"
		"<style>\n%s</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text id=\"heading\" x=\"1%%\" y=\"28\">Kernel stacks: ",
		height, style_sheet);
	write_xml(flame->out, ksym_bytes_of(view->profile->feed->events.items[view->event].name));
	fputs(view->no_idle ? " without idle, " : ", ", flame->out);
	write_numbers(flame, 0);
	if (view->base)
		write_gaps(flame, " before", view->base, view->base_event);
	write_gaps(flame, view->base ? " after" : "", view->profile, view->event);
	fprintf(flame->out,
		"</text>\n"
		"<text id=\"reset\" x=\"77%%\" y=\"27\" text-anchor=\"end\" style=\"display:none\">Reset zoom</text>\n"
		"<foreignObject x=\"79%%\" y=\"10\" width=\"20%%\" height=\"28\">"
		"<input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" placeholder=\"Search functions and modules\"/>"
		"</foreignObject>\n"
		"<text id=\"details\" x=\"1%%\" y=\"%zu\"/>\n"
		"<text id=\"matched\" x=\"99%%\" y=\"56\" text-anchor=\"end\"/>\n",
		height - 12);
	if (view->base)
		write_change_legend(flame);
	else
		write_legend(flame);
	if (!view->profile->doubts.count && !(view->base && view->base->doubts.count))
		return;
	fputs("<text id=\"doubts\" x=\"1%\" y=\"72\">", flame->out);
	write_doubts(flame->out, "Unverified: ", view->profile);
	write_doubts(flame->out, " Unverified before: ", view->base);
	fputs("</text>\n", flame->out);
}

static double percent_of(const struct flame *flame, uint32_t node)
{
	const struct ksym_node *nodes = flame->stacks.tree.items;

	return node ? ksym_percent(nodes[node].total, nodes[0].total) : 100;
}

static void write_frame(const struct flame *flame, uint32_t at, double start)
{
	const struct ksym_node *node = &flame->stacks.tree.items[at];
	const bool is_code = at && !node->is_comm;
	const struct ksym_bytes label =
		at ? ksym_stacks_label(&flame->stacks, node) : KSYM_LITERAL("all");
	const char *module = at ? ksym_stacks_module(&flame->stacks, node) : NULL;
	FILE *out = flame->out;

	fprintf(out, "<svg x=\"%.5f%%\" y=\"%zu\" width=\"%.5f%%\" height=\"%d\"><title>", start,
		TOP + (flame->height - node->depth) * ROW_HEIGHT, percent_of(flame, at),
		ROW_HEIGHT);
	write_xml(out, label);
	if (module) {
		fputs(" [", out);
		write_xml(out, ksym_bytes_of(module));
		fputc(']', out);
	}
	if (flame->view->base)
		fprintf(out, "\n%+.2f%%: ", change_of(flame, at));
	else
		fprintf(out, "\n%.2f%%, ", percent_of(flame, at));
	write_numbers(flame, at);
	if (!flame->view->base)
		fprintf(out,
			flame->view->profile->feed->sleeps ? " in %.0f sleeps" :
							     ", %.0f of its own",
			flame->view->profile->feed->sleeps ? node->total.samples :
							     node->self.samples);
	fputs("</title><rect width=\"100%\" height=\"100%\"", out);
	if (at && flame->view->base)
		write_change_fill(out, flame->largest_change > 0 ?
					       change_of(flame, at) / flame->largest_change :
					       0);
	else if (is_code)
		write_fill(flame, node->function, (unsigned int)(ksym_hash_bytes(label) % 12));
	else
		fputs(" fill=\"#d5d9e0\"", out);
	fputs("/><text x=\"4\" y=\"13\">", out);
	write_xml(out, label);
	fputs("</text></svg>\n", out);
}

/* Finds the height and the largest change, and keeps only the modules that have a frame. */
static bool measure(struct flame *flame)
{
	KSYM_CLEANUP(ksym_memo_release) struct ksym_memo drawn = { 0 };

	for (uint32_t at = 0; (at = ksym_call_tree_next(&flame->stacks.tree, 0, at));) {
		const struct ksym_node *node = &flame->stacks.tree.items[at];

		flame->height = ksym_max(flame->height, node->depth);
		if (flame->view->base && fabs(change_of(flame, at)) > flame->largest_change)
			flame->largest_change = fabs(change_of(flame, at));
		if (!node->is_comm &&
		    !ksym_memo_of(&drawn, (uintptr_t)ksym_stacks_module(&flame->stacks, node)))
			return false;
	}
	ksym_keep_if(row, &flame->modules,
		     ksym_memo_find(&drawn,
				    &(uint64_t){ (uintptr_t)module_of(flame, row->frame.function) },
				    1));
	return true;
}

static void flame_release(struct flame *flame)
{
	ksym_stacks_release(&flame->stacks);
	free(flame->modules.items);
}

bool ksym_write_flame_graph(FILE *out, const struct ksym_view *view)
{
	KSYM_CLEANUP(flame_release) struct flame flame = { out, .view = view };
	struct ksym_call_tree *tree = &flame.stacks.tree;
	const struct ksym_view by_module = { view->profile, view->event, KSYM_KEY_MODULE,
					     .children = true };

	if (!ksym_stacks_make_with_base(&flame.stacks, view) ||
	    !ksym_view_rows(&by_module, &flame.modules))
		return false;
	ksym_call_tree_prune(tree, tree->items[0].total, NARROWEST_PERCENT);

	/* Where the next frame of each depth starts. */
	KSYM_FREED double *starts =
		measure(&flame) ? calloc(flame.height + 2, sizeof(*starts)) : NULL;
	uint32_t at = 0;

	if (!starts)
		return false;
	write_page_top(&flame);
	fputs("<svg id=\"frames\" x=\"1%\" width=\"98%\">\n", out);
	do {
		double *start = &starts[tree->items[at].depth];

		write_frame(&flame, at, *start);
		start[1] = *start;
		*start += percent_of(&flame, at);
	} while ((at = ksym_call_tree_next(tree, 0, at)));
	fprintf(out, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", script);
	return true;
}
