//! What is read and what is written.

use itertools::Itertools;
use vecsweep::vectors::npy::Header;

use crate::{Clustering, RANKS, clouds, matrix, sandbox};

const POINTS: [f32; 6] = [0.5, -1.25, 3.5, 4.0, 10.25, 7.5];
/// Each point is its own cluster, so the centres are the points as they were read.
const ECHO: &str = "clusters = 3\ninit = 'first'\n";

fn npy(number: &str, order: &str, shape: &str, body: &[u8]) -> Vec<u8> {
    let fields = format!("{{'descr': '{number}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\0", &[fields.len() as u8, 0][..], fields.as_bytes(), body].concat()
}

#[test]
fn tables_are_read_as_people_save_them() {
    let utf16 = "\u{feff}x\ty\r\n0.5\t-1.25\r\n3.5\t4\r\n10.25\t7.5\r\n".encode_utf16();
    let utf16 = utf16.flat_map(u16::to_le_bytes).collect_vec();
    let tables: [(&[u8], &str); 24] = [
        (b",Unnamed: 0,x,y\n0,0,0.5,-1.25\n1,1,3.5,4\n2,2,10.25,7.5\n", ""),
        (b"x,y,target\n0.5,-1.25,0\n3.5,4,1\n10.25,7.5,1\n", ""),
        (b"0.5,-1.25,oak\n3.5,4,fir\n10.25,7.5,oak\n", ""),
        (b"x,id,y\n0.5,1,-1.25\n3.5,2,4\n10.25,3,7.5\n", ""),
        (b"\"x\" \"y\"\n\"7\" 0.5 -1.25\n\"3\" 3.5 4\n\"5\" 10.25 7.5\n", ""),
        (b"n,x,y,class\n5,0.5,-1.25,1\n9,3.5,4,\n2,10.25,7.5,0\n", "columns = ['X', 3]"),
        (b"x,y,class\n0.5,-1.25,1\n3.5,4,2\n10.25,7.5,0\n", "skip_columns = 'class'"),
        (b"2019,2020,2021\n0.5,-1.25,1\n3.5,4,2\n10.25,7.5,0\n", "header = true\nskip_columns = '2021'"),
        (&zstd::encode_all(&b"0.5,-1.25\n3.5,4\n10.25,7.5\n"[..], 1).unwrap(), ""),
        (b"  1 0.5 -1.25 \n \t\n  2 3.5 4.0 \n  3 10.25 7.5 \n", ""),
        (b"a 0.5,-1.25\r\n\r\nb 3.5,4\r\nc 10.25,7.5", ""),
        (b"0.5,-1.25\r3.5,4\r10.25,7.5\r", ""),
        (b"0.5, -1.25\n3.5, 4\n10.25, 7.5\n", ""),
        (b"# x y\n5e-1 -1.25\n3.5 4\n10.25 7.5\n", ""),
        (b"\xef\xbb\xbfID,x,y\n70,0.5,-1.25\n8,3.5,4\n9,10.25,7.5\n,,\n", ""),
        (b",0,1\n0,0.5,-1.25\n1,3.5,4\n2,10.25,7.5\n", ""),
        (b"Survey 2024\nOrt;L\xe4nge;Breite;\nK\xf6ln;0,5;-1,25;\n\"a;b\";3,5;4;\nUlm;10,25;7,5;\n", ""),
        (b"x,y\n\"0,5\",\"-1,25\"\n\"3,5\",4\n\"10,25\",\"7,5\"\n", ""),
        (b"town,x,y\nNew York,0.5,-1.25\n\"Paris, TX\",3.5,4\n5\" nail,10.25,7.5\n", ""),
        (b"the 0.5 -1.25\n, 3.5 4\n\" 10.25 7.5\n", ""),
        (&utf16, ""),
        (b"17,0.5,-1.25\n4,3.5,4\n99,10.25,7.5\n", "id_column = true"),
        (b"0,1\n0.5,-1.25\n3.5,4\n10.25,7.5\n", "header = true"),
        (b"x,2020\n0.5,-1.25\n3.5,4\n10.25,7.5\n", "header = true"),
    ];
    for (table, keys) in tables {
        let sandbox = sandbox(table, &format!("{ECHO}{keys}"));
        let found = Clustering::of(&sandbox, &sandbox.run("k", &[])[0]);
        assert_eq!(found.centres, POINTS, "{}", table.escape_ascii());
    }
}

#[test]
fn every_rank_finds_its_slice_in_every_format() {
    let by_column = [0, 2, 4, 1, 3, 5].map(|index| f64::from(POINTS[index]));
    for file in [
        npy("<f8", "True", "(3, 2)", bytemuck::cast_slice(&by_column)),
        zstd::encode_all(&matrix(&POINTS, 2)[..], 1).unwrap(),
        b"id,x,y\n1,0.5,-1.25\n2,3.5,4\n3,10.25,7.5\n".to_vec(),
    ] {
        let (found, _) = Clustering::on_any_ranks(&sandbox(file, ECHO));
        assert_eq!(found, Clustering { centres: POINTS.to_vec(), labels: vec![0, 1, 2] });
    }
}

#[test]
fn what_is_damaged_or_ambiguous_is_refused_before_any_run() {
    let whole = matrix(&POINTS, 2);
    let with_nan = matrix(&[1.0, 2.0, 3.0, f32::NAN, 5.0, 6.0], 2);
    let files: [(&[u8], &str); 22] = [
        (b"x,y,kind\n#DIV/0!,1.5,oak\n1.5,2,fir\n2.5,3,oak\n", "line 2: column 1 is \"#DIV/0!\""),
        (b"x,y\n0.5 cm,1.5\n1.5 cm,2\n2.5 cm,3\n", "line 2: column 1 is \"0.5 cm\""),
        (&whole[..20], "ends in row 2"),
        (&[&whole[..], b"tail"].concat(), "4 bytes follow"),
        (&with_nan, "row 2, column 2 is NaN"),
        (&npy("<f4", "False", "(3, 2)", &whole[8..28]), "ends in row 3"),
        (&matrix(&POINTS, 3), "kmeans.clusters = 3 is more than its 2 points"),
        (b"", "it is empty"),
        (b"x,y\n", "no row of numbers"),
        (b"1 0.5 1.5\r\n\r\n2 0.5\r\n3 1.5 2.5\r\n", "line 3: the row has 1 numbers"),
        (b"0.5,1.5\n1.5,nan\n2.5,3\n", "line 2: column 2 is \"nan\""),
        (b"O.5,1.5\n1.5,2\n2.5,3\n", "line 1: column 1 is \"O.5\""),
        (b"17,0.5\n4,3.5\n99,10.25\n", "set kmeans.id_column"),
        (b"time,x\n1,0.5\n2,3.5\n3,10.25\n", "set kmeans.id_column"),
        (b"id,b,c\nx,,\ny,4.5,1.5\nz,5.5,2.5\n", "line 2: column 2 is \"\""),
        (b"b,c\n0.5,1\n,\n4.5,1.5\n5.5,2.5\n", "line 3: all its cells are empty"),
        (b"2019,2020,2021\n2.5,4.5,1.5\n3.5,5.5,2.5\n", "set kmeans.header"),
        (b"0,1\n0.5,1.5\n1.5,2.5\n2.5,3.5\n", "set kmeans.header"),
        (b"a 0,5 1,5\nb 2,5 3,5\nc 4,5 5,5\n", "decimal marks or separators"),
        (b"x;y\n1,234;5\n7;2,500\n7;9\n", "decimals or thousands"),
        (b"Shop 1,0.5\nShop 2,3.5\nShop 3,4.5\n", "part of the id or a coordinate"),
        (b"id,x\n1,0.5\n2,3.5\nTotal,4\n", "sum up the others"),
    ];
    for (file, message) in files {
        sandbox(file, ECHO).vecsweep(&["run", "k.toml"]).exits(2).says(message);
    }
}

#[test]
fn unix_times_keep_their_seconds() {
    let times = (0..40).map(|row| 1_700_000_000.25 + f64::from(40 * (row % 2))).collect_vec();
    for file in
        [times.iter().join("\n").into_bytes(), npy("<f8", "False", "(40, 1)", bytemuck::cast_slice(&times))]
    {
        let sandbox = sandbox(file, "clusters = 2\ninit = 'first'");
        sandbox.vecsweep(&["run", "k.toml"]).exits(2).says("set output.format = \"text\" or \"npy\"");
        for ranks in RANKS {
            let run = &sandbox.run("k", &["output.format=text", &format!("cluster.ranks={ranks}")])[0];
            let centres = sandbox.text(sandbox.file("k", run, "points.cluster_centres"));
            assert_eq!(centres, "0 1700000000.250000 \n1 1700000040.250000 \n");
            let labels = (0..40).map(|row| format!("{row} {}\n", row % 2)).join("");
            assert_eq!(sandbox.text(sandbox.file("k", run, "points.membership")), labels);
        }
    }
}

#[test]
fn latitudes_lose_too_little_to_be_refused_as_binary_centres() {
    let sandbox = sandbox("48.81\n48.91\n48.86\n", ECHO);
    assert_eq!(Clustering::on_any_ranks(&sandbox).0.centres, [48.81, 48.91, 48.86]);
}

#[test]
fn words_get_classes_by_cosine() {
    let vectors = "4 2\nsmall 0.1 0\nup 0 2\nlarge 50 0\nhigh 0 70\n";
    let sandbox = sandbox(vectors, "clusters = 2\ninit = 'first'\nmetric = 'cosine'");
    let (found, run) = Clustering::on_any_ranks(&sandbox);
    assert_eq!(found.centres, [1.0, 0.0, 0.0, 1.0]);
    assert_eq!(sandbox.text(sandbox.file("k", &run, "points.classes")), "small 0\nup 1\nlarge 0\nhigh 1\n");
}

#[test]
fn word_vectors_are_sent_in_pieces_that_ranks_put_together() {
    // The reader's pieces, those that are sent and the slices all end at different rows.
    let dim = 300;
    let keys = "clusters = 9\nmax_iterations = 3";
    let points = clouds(4001, dim);
    let row = |(number, row)| [format!("w{number} ").as_bytes(), bytemuck::cast_slice(row), b"\n"].concat();
    let file = [format!("4001 {dim}\n").into_bytes(), points.chunks(dim).enumerate().flat_map(row).collect()]
        .concat();
    let (words, plain) = (sandbox(&file, keys), sandbox(matrix(&points, dim), keys));
    let (found, run) = Clustering::on_any_ranks(&words);
    assert!(found == Clustering::of(&plain, &plain.run("k", &[])[0]));
    let classes =
        found.labels.iter().enumerate().map(|(number, label)| format!("w{number} {label}\n")).join("");
    assert!(words.text(words.file("k", &run, "points.classes")) == classes);

    sandbox(&file[..file.len() - 9], keys).vecsweep(&["run", "k.toml"]).exits(2).says("ends in row 4001");
}

#[test]
fn outputs_have_their_layouts() {
    let sandbox = sandbox(matrix(&POINTS, 2), "clusters = 2\ninit = 'first'");
    let ranks = format!("cluster.ranks={}", RANKS.len().min(2));
    // MPI-IO would take the colon for the end of a driver's name.
    let written = |format: &str, names: [&str; 2]| {
        let format = format!("output.format={format}");
        sandbox.vecsweep(&["run", "k.toml", "--set", &format, "--set", &ranks, "--results", "a:b"]).exits(0);
        let run = &sandbox.csv("a:b/k/runs.csv")[0];
        names.map(|name| sandbox.read(format!("a:b/k/{}/points.{name}", run.text("run_id"))))
    };
    let [centres, labels] = written("text", ["cluster_centres", "membership"]);
    assert_eq!(centres, b"0 0.500000 -1.250000 \n1 6.875000 5.750000 \n");
    assert_eq!(labels, b"0 0\n1 1\n2 1\n");

    let [centres, labels] = written("npy", ["cluster_centres.npy", "membership.npy"]);
    let Header { shape, offset, .. } = Header::parse(&centres).unwrap();
    assert_eq!((shape.rows, shape.dim), (2, 2));
    assert_eq!(&centres[offset..], bytemuck::cast_slice::<f32, u8>(&[0.5, -1.25, 6.875, 5.75]));
    assert!(labels[10..].starts_with(b"{'descr': '<i4', 'fortran_order': False, 'shape': (3,), }"));
    assert_eq!(&labels[offset..], bytemuck::cast_slice::<i32, u8>(&[0, 1, 1]));
}

#[test]
fn written_centres_start_another_run_whose_id_follows_their_content() {
    let sandbox = sandbox(matrix(&clouds(500, 4), 4), "clusters = 6\nthreshold = 0");
    let first = &sandbox.run("k", &["output.format=text"])[0];
    let centres = sandbox.text(sandbox.file("k", first, "points.cluster_centres"));
    let again = &sandbox.write("start", &centres).run("k", &["kmeans.init=start"])[0];
    assert_eq!((again.text("syncs"), again.text("inertia")), ("2", first.text("inertia")));

    let other = &sandbox.write("start", centres.replacen("0.", "1.", 1)).run("k", &["kmeans.init=start"])[0];
    assert_ne!(other.text("run_id"), again.text("run_id"));
    let fewer = ["run", "k.toml", "--set", "kmeans.init=start", "--set", "kmeans.clusters=5"];
    sandbox.vecsweep(&fewer).says("it has 6 rows, and kmeans.clusters = 5");
}
