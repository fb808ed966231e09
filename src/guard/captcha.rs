//! Makes up a sum, and draws it with a shaky pen. The strokes are our own, so no font is needed.

use rand::{Rng, RngExt};
use tiny_skia::{Color, LineCap, LineJoin, Paint, PathBuilder, Pixmap, Point, Stroke, Transform};

const WIDTH: u32 = 240;
const HEIGHT: u32 = 80;
const MARGIN: f32 = 14.0;
const SCRIBBLES: usize = 3;

type Strokes = &'static [&'static [(i8, i8)]];

/// On a grid that is 6 wide and 10 high.
#[rustfmt::skip]
fn strokes(symbol: char) -> Strokes {
    match symbol {
        '0' => &[&[(3, 0), (1, 1), (0, 4), (0, 6), (1, 9), (3, 10), (5, 9), (6, 6), (6, 4), (5, 1), (3, 0)]],
        '1' => &[&[(1, 2), (3, 0), (3, 10)], &[(1, 10), (5, 10)]],
        '2' => &[&[(0, 2), (1, 1), (3, 0), (5, 1), (6, 3), (4, 6), (0, 10), (6, 10)]],
        '3' => &[&[(0, 1), (3, 0), (5, 1), (5, 3), (2, 5), (5, 6), (6, 8), (3, 10), (0, 9)]],
        '4' => &[&[(4, 10), (4, 0), (0, 7), (6, 7)]],
        '5' => &[&[(6, 0), (1, 0), (0, 4), (3, 4), (5, 5), (6, 7), (5, 9), (3, 10), (0, 9)]],
        '6' => &[&[(5, 0), (2, 1), (0, 5), (0, 8), (2, 10), (4, 10), (6, 8), (5, 5), (2, 5), (0, 7)]],
        '7' => &[&[(0, 0), (6, 0), (2, 10)]],
        '8' => &[&[(3, 5), (1, 3), (1, 1), (3, 0), (5, 1), (5, 3), (3, 5), (0, 7), (1, 9), (3, 10), (5, 9), (6, 7), (3, 5)]],
        '9' => &[&[(6, 3), (4, 5), (1, 5), (0, 2), (2, 0), (4, 0), (6, 2), (6, 5), (4, 9), (1, 10)]],
        '+' => &[&[(3, 2), (3, 8)], &[(0, 5), (6, 5)]],
        _ => &[&[(0, 5), (6, 5)]],
    }
}

/// The sum and its result. All 80 results are equally likely, so a guess passes once in 80 times.
pub(super) fn sum(dice: &mut impl Rng) -> (String, u32) {
    let result = dice.random_range(10..90);
    let (added, taken) = (dice.random_range(1..10), dice.random_range(1..10));
    let first = result + taken - added;
    (if dice.random() { format!("{first}+{added}-{taken}") } else { format!("{first}-{taken}+{added}") }, result)
}

/// As a PNG file.
pub(super) fn draw(sum: &str, dice: &mut impl Rng) -> Vec<u8> {
    let mut picture = Pixmap::new(WIDTH, HEIGHT).expect("the size is valid");
    picture.fill(Color::WHITE);
    let step = (WIDTH as f32 - 2.0 * MARGIN) / sum.len() as f32;
    for (index, symbol) in sum.chars().enumerate() {
        // A plus that leans too far reads as a times.
        let lean = if symbol.is_ascii_digit() { 16.0 } else { 6.0 };
        let place = Transform::from_translate(-3.0, -5.0)
            .post_scale(dice.random_range(3.2..4.0), dice.random_range(3.6..4.6))
            .post_rotate(dice.random_range(-lean..lean))
            .post_translate(MARGIN + step * (index as f32 + 0.5), HEIGHT as f32 / 2.0 + dice.random_range(-8.0..8.0));
        for stroke in strokes(symbol) {
            let mut shake = |at: i8| f32::from(at) + dice.random_range(-0.3..0.3);
            let mut points: Vec<_> = stroke.iter().map(|(x, y)| Point::from_xy(shake(*x), shake(*y))).collect();
            place.map_points(&mut points);
            pen(&mut picture, &points, dice.random_range(2.8..3.8), dice);
        }
    }
    for _ in 0..SCRIBBLES {
        let point = |part| Point::from_xy(WIDTH as f32 * part as f32 / 5.0, dice.random_range(0.0..HEIGHT as f32));
        let points: Vec<_> = (0..=5).map(point).collect();
        pen(&mut picture, &points, 1.2, dice);
    }
    // One grey channel makes the file a third of the size.
    let grey = picture.pixels().iter().map(|pixel| pixel.green()).collect();
    let (grey, mut file) = (image::GrayImage::from_vec(WIDTH, HEIGHT, grey).expect("the sizes agree"), Vec::new());
    grey.write_with_encoder(image::codecs::png::PngEncoder::new(&mut file)).expect("writing to memory cannot fail");
    file
}

fn pen(picture: &mut Pixmap, points: &[Point], width: f32, dice: &mut impl Rng) {
    let mut path = PathBuilder::new();
    path.move_to(points[0].x, points[0].y);
    points[1..].iter().for_each(|point| path.line_to(point.x, point.y));
    let (mut paint, shade) = (Paint::default(), dice.random_range(0..80));
    paint.set_color_rgba8(shade, shade, shade, 255);
    let stroke = Stroke { width, line_cap: LineCap::Round, line_join: LineJoin::Round, ..Stroke::default() };
    if let Some(path) = path.finish() {
        picture.stroke_path(&path, &paint, &stroke, Transform::identity(), None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_comes_to_its_result_and_is_never_negative_on_the_way() {
        for _ in 0..10_000 {
            let (text, result) = sum(&mut rand::rng());
            let terms = text.replace('-', "+-");
            let mut total = 0;
            for term in terms.split('+') {
                total += term.parse::<i32>().unwrap();
                assert!(total > 0, "{text}");
            }
            assert_eq!(total as u32, result, "{text}");
        }
    }
}
