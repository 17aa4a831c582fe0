//! The page in a real browser. `scripts/test` installs one, and runs these.

use std::fs;

use itertools::Itertools;
use serde_json::json;
use tempfile::TempDir;

use super::browser::Browser;
use super::fixtures::{RUNS, grid, read, report_aside, results, search};
use crate::write;

fn open(browser: &mut Browser, results: &TempDir, width: u32) {
    report_aside(results, &[]);
    browser.open(&results.path().join("out/sweep/report.html"), width);
}

fn cells(browser: &mut Browser, name: &str) -> Vec<String> {
    let names =
        browser.evaluate("[...document.querySelectorAll('#main th')].map(heading => heading.dataset.name)");
    let place = names.as_array().unwrap().iter().position(|own| own == name).expect(name);
    browser.texts(&format!("#main td:nth-child({})", place + 1))
}

fn sort(browser: &mut Browser, name: &str) -> Vec<String> {
    browser.click(&format!("#main th[data-name='{name}'] button"));
    cells(browser, name).into_iter().dedup().collect()
}

/// The distinct horizontal places of the plot's dots, from left to right.
fn dot_places(browser: &mut Browser) -> Vec<f64> {
    let places =
        browser.evaluate("[...document.querySelectorAll('#plot circle')].map(dot => dot.cx.baseVal.value)");
    serde_json::from_value::<Vec<f64>>(places)
        .unwrap()
        .into_iter()
        .sorted_by(f64::total_cmp)
        .dedup()
        .collect()
}

#[test]
#[ignore = "needs chromium-headless-shell"]
fn the_table_sorts_and_filters_and_the_plot_follows() {
    let browser = &mut Browser::start();
    let grid = grid();
    open(browser, &grid, 700);
    assert_eq!(cells(browser, "Runs")[0], "r105 r106 r107");
    assert_eq!(sort(browser, "m.dim"), ["25", "50", "100"]);
    assert_eq!(sort(browser, "m.dim"), ["100", "50", "25"]);
    assert_eq!(sort(browser, "Gap (to best)").last().unwrap(), "");
    assert_eq!(sort(browser, "men")[0], "36.50 ± 1.00");

    assert_eq!((browser.texts("#plot circle").len(), dot_places(browser).len()), (36, 2));
    browser.choose("x", "m.dim");
    let gap_ratio = |places: Vec<f64>| ((places[2] - places[1]) / (places[1] - places[0])).round();
    assert_eq!(gap_ratio(dot_places(browser)), 2.0);
    browser.click("#x-log");
    assert_eq!(gap_ratio(dot_places(browser)), 1.0);
    browser.choose("y", "Training time (s)");
    assert!(browser.texts("#plot text").contains(&"Training time (s)".into()));

    browser.fill("filter", "window > 2, DIM=100, yes");
    assert_eq!(cells(browser, "m.window"), ["5", "10", "5", "10"]);
    assert_eq!(browser.texts("#plot circle").len(), 4);
    assert!(browser.texts("#plot text").contains(&"Shows 4 of 36 rows.".into()));
    browser.fill("filter", "r106");
    assert_eq!(cells(browser, "Rank"), ["1"]);
    browser.fill("filter", "nothing");
    assert!(browser.texts("#main td, #plot circle").is_empty());
    browser.assert_quiet();

    let search = search(200);
    open(browser, &search, 1400);
    assert!(browser.texts("#plot text").contains(&"40 have no value on these scales.".into()));
    browser.fill("filter", "pruned");
    assert_eq!(cells(browser, "men"), [""; 20]);
    browser.choose("y", "m.window");
    assert_eq!(browser.texts("#plot circle[stroke]").len(), 20);
    browser.assert_quiet();

    let many = (1..=600).map(|x| format!("r{x},done,{x},{x}\n")).join("");
    let many = results(format!("run_id,status,m.x,train_s\n{many}"));
    open(browser, &many, 700);
    assert_eq!([cells(browser, "m.x").len(), browser.texts("#plot circle").len()], [500, 600]);
    assert!(browser.texts("#matches")[0].contains("lists the first 500"));
    browser.fill("filter", "x=600");
    browser.click("#plot circle");
    assert!(browser.texts("#plot circle title")[0].ends_with("Runs: r600"));

    let sizes = results("run_id,status,m.size,train_s\nra,done,1MB,1\nrb,done,100B,2\nrc,done,64KB,3\n");
    open(browser, &sizes, 700);
    assert_eq!(sort(browser, "m.size"), ["100B", "64KB", "1MB"]);
    browser.fill("filter", "size>=64KB");
    assert_eq!(cells(browser, "m.size"), ["64KB", "1MB"]);
}

#[test]
#[ignore = "needs chromium-headless-shell"]
fn names_stay_text_in_the_table_and_in_the_plot() {
    let name = "</script><img src=x>'&amp;";
    let results = results(RUNS.replace("average", name).replace(".men", &format!(".{name}")));
    let browser = &mut Browser::start();
    open(browser, &results, 1400);
    browser.choose("x", "sync.merge");
    browser.fill("filter", "<img");
    assert_eq!(cells(browser, "sync.merge"), [name; 2]);
    assert_eq!(browser.texts("#plot text").iter().filter(|text| *text == name).count(), 2);
    assert_eq!([browser.texts("img").len(), browser.texts("script").len()], [0, 1]);
    browser.assert_quiet();
}

/// Lists each text of a figure that leaves the figure or touches another, with all text in DejaVu Sans.
const CLASHES: &str = "[...document.querySelectorAll('figure svg')].flatMap(svg => {
    svg.closest('details')?.setAttribute('open', '');
    svg.style.fontFamily = 'DejaVu Sans';
    const frame = svg.getBoundingClientRect();
    const boxes = [...svg.querySelectorAll('text')].map(text => [text.textContent, text.getBoundingClientRect()]);
    const touch = (a, b) => a.left < b.right && b.left < a.right && a.top + 1 < b.bottom && b.top + 1 < a.bottom;
    const leaves = box => box.left < frame.left - 1 || box.right > frame.right + 1 || box.bottom > frame.bottom + 1;
    const clashes = ([, box]) => leaves(box) || boxes.some(([, other]) => other != box && touch(box, other));
    return boxes.filter(clashes).map(([text]) => `${svg.id}: ${text}`);
})";

#[test]
#[ignore = "needs chromium-headless-shell"]
fn no_text_overlaps_in_dejavu_and_the_page_fits_a_narrow_window() {
    let long = grid();
    let runs = read(&long, "runs.csv").replace("m.window", "m.a_window_with_a_very_long_name_0123456789");
    write(
        long.path(),
        "sweep/runs.csv",
        runs.replace("yes", &"W".repeat(40)).replace(".men", ".many_questions_of_every_kind"),
    );
    let browser = &mut Browser::start();
    for results in [grid(), long, search(200), results(RUNS)] {
        open(browser, &results, 700);
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= 700"), true);
        browser.open(&results.path().join("out/sweep/report.html"), 1400);
        assert_eq!(browser.evaluate(CLASHES), json!([]));
        let files = fs::read_dir(results.path().join("out/sweep")).unwrap().flatten();
        let plots = files.filter(|file| file.path().extension().is_some_and(|ending| ending == "svg"));
        assert_eq!(browser.texts("figure svg").len(), plots.count());
    }
    // This is DejaVu's width of a digit, so no other font stood in.
    let digit = "{ const pen = new OffscreenCanvas(1, 1).getContext('2d'); pen.font = '100px DejaVu Sans'; pen.measureText('0').width }";
    assert_eq!(browser.evaluate(digit).as_f64().unwrap().round(), 64.0);
}
